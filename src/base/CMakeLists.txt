ltrace_module(base)
