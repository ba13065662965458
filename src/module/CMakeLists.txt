ltrace_module(module USES elf runtime sysdeps unwind)
