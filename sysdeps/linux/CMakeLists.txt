# The one place that knows which architecture is being built.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    set(LTRACE_ARCH x86 CACHE INTERNAL "")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    set(LTRACE_ARCH aarch64 CACHE INTERNAL "")
else()
    message(FATAL_ERROR "ltrace-ng has no port to ${CMAKE_SYSTEM_PROCESSOR}")
endif()

ltrace_library(LIBSECCOMP seccomp seccomp.h libseccomp-dev)
include(${LTRACE_ARCH}/arch.cmake)
file(GLOB arch_sources CONFIGURE_DEPENDS ${LTRACE_ARCH}/*.c)
ltrace_module(sysdeps USES base SOURCES ${arch_sources} LIBRARIES ${LIBSECCOMP} ${ARCH_LIBRARIES})
