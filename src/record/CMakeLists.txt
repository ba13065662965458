ltrace_module(record USES base)
