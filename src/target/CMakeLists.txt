ltrace_module(target USES elf plan sysdeps)
