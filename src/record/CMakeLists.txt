ltrace_library(LIBZSTD zstd zstd.h libzstd-dev)
ltrace_library(LIBZ z zlib.h zlib1g-dev)
ltrace_module(record USES base LIBRARIES ${LIBZSTD} ${LIBZ})
