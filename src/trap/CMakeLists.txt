ltrace_module(trap USES target)
