ltrace_archive(LIBUNWIND_REMOTE unwind-generic libunwind.h libunwind-dev)
ltrace_archive(LIBUNWIND unwind libunwind.h libunwind-dev)
ltrace_archive(LIBLZMA lzma lzma.h liblzma-dev)
ltrace_archive(LIBZ z zlib.h zlib1g-dev)
ltrace_module(target USES elf plan sysdeps
              LIBRARIES ${LIBUNWIND_REMOTE} ${LIBUNWIND} ${LIBLZMA} ${LIBZ})
