ltrace_module(module USES elf sysdeps unwind)
