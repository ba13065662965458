ltrace_module(process USES module)
