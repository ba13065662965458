ltrace_module(header USES proto)
