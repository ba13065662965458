ltrace_module(allocs USES capture sink)
