ltrace_library(LIBZYDIS Zydis Zydis/Zydis.h libzydis-dev)
set(ARCH_LIBRARIES ${LIBZYDIS})
