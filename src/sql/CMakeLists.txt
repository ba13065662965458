ltrace_module(sql USES sink)
