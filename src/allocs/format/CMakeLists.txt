ltrace_module(allocs/format USES record)
