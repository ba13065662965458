ltrace_library(LIBIBERTY iberty demangle.h libiberty-dev)

# Before glibc 2.34, threads and dlopen are in libraries of their own.
ltrace_module(base LIBRARIES ${LIBIBERTY} -pthread ${CMAKE_DL_LIBS})
target_include_directories(lt_base SYSTEM PRIVATE ${LIBIBERTY_INCLUDE})
