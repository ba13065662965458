ltrace_module(capture USES record)
