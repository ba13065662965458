ltrace_module(sink USES decode LIBRARIES ${LIBZ})
