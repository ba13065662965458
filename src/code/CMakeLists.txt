ltrace_module(code USES process probe)
