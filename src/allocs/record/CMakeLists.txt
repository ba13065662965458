ltrace_module(allocs/record USES allocs/format capture decode)
