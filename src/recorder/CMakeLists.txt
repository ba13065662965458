ltrace_module(recorder USES probe)
