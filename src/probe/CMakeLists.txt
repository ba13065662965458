ltrace_module(probe USES filter header module plan)
