ltrace_library(LIBIBERTY iberty libiberty/demangle.h libiberty-dev)
ltrace_module(base LIBRARIES ${LIBIBERTY})
