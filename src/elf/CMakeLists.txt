ltrace_archive(LIBDW dw elfutils/libdw.h libdw-dev)
ltrace_archive(LIBELF elf gelf.h libelf-dev)
ltrace_archive(LIBLZMA lzma lzma.h liblzma-dev)
ltrace_archive(LIBZ z zlib.h zlib1g-dev)
set(libraries ${LIBDW} ${LIBELF} ${LIBLZMA} ${LIBZ} ${CMAKE_DL_LIBS})

# From elfutils 0.189 on, libelf's archive may need zstd.
find_library(LIBELF_ZSTD libzstd.a)
if(LTRACE_ARCHIVES AND LIBELF_ZSTD)
    list(APPEND libraries ${LIBELF_ZSTD})
endif()

ltrace_module(elf USES base LIBRARIES ${libraries})
