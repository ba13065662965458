ltrace_module(elf USES base)
