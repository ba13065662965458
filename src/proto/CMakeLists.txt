ltrace_module(proto USES base)
