ltrace_module(probe USES filter module plan)
