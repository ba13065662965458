# Debian's archives of libunwind are not position-independent, so they suit only such a link.
if(LTRACE_STATIC OR CMAKE_EXE_LINKER_FLAGS MATCHES "(^| )-(static|no-pie)( |$)")
    ltrace_archive(LIBUNWIND_REMOTE unwind-generic libunwind.h libunwind-dev)
    ltrace_archive(LIBUNWIND unwind libunwind.h libunwind-dev)
    ltrace_archive(LIBLZMA lzma lzma.h liblzma-dev)
    set(unwind_libraries ${LIBUNWIND_REMOTE} ${LIBUNWIND} ${LIBLZMA})
else()
    ltrace_library(LIBUNWIND_SHARED unwind-generic libunwind.h libunwind-dev)
    set(unwind_libraries ${LIBUNWIND_SHARED})
endif()

ltrace_module(unwind USES elf sysdeps LIBRARIES ${unwind_libraries})
