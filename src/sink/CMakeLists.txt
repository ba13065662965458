ltrace_library(LIBZ z zlib.h zlib1g-dev)
ltrace_module(sink USES decode LIBRARIES ${LIBZ})
