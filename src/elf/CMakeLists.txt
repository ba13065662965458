ltrace_library(LIBDW dw elfutils/libdw.h libdw-dev)
ltrace_library(LIBELF elf gelf.h libelf-dev)
ltrace_library(LIBLZMA lzma lzma.h liblzma-dev)
ltrace_library(LIBZ z zlib.h zlib1g-dev)
ltrace_library(LIBZSTD zstd zstd.h libzstd-dev)
ltrace_module(elf USES base LIBRARIES ${LIBDW} ${LIBELF} ${LIBLZMA} ${LIBZ} ${LIBZSTD})

# The linker passes search_tree.c before it comes to the archives that need it.
if(LTRACE_STATIC)
    target_link_options(lt_elf INTERFACE LINKER:--undefined=eu_tsearch)
endif()
