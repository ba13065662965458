ltrace_module(filter USES base)
