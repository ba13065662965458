ltrace_module(runtime USES record)
