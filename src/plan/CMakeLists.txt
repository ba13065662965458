ltrace_module(plan USES proto capture sysdeps)
