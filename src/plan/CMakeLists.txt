ltrace_module(plan USES elf proto capture sysdeps)
