ltrace_library(LIBUNWIND_REMOTE unwind-generic libunwind.h libunwind-dev)
ltrace_library(LIBUNWIND unwind libunwind.h libunwind-dev)
ltrace_module(unwind USES elf sysdeps
              LIBRARIES ${LIBUNWIND_REMOTE} $<$<BOOL:${LTRACE_STATIC}>:${LIBUNWIND}>)
