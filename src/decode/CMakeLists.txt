ltrace_module(decode USES proto record capture)
