file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/etc/prototypes/*.conf
                                  ${PROJECT_SOURCE_DIR}/sysdeps/linux/*/prototypes/*.conf)
list(JOIN files "|" joined)
set(tables ${CMAKE_CURRENT_BINARY_DIR}/builtin_tables.c)
add_custom_command(
    OUTPUT ${tables}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${tables} -DFILES=${joined}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
    DEPENDS embed.cmake ${files}
    COMMENT "Indexing the built-in prototypes"
    VERBATIM)

ltrace_library(LIBDW dw elfutils/libdw.h libdw-dev)
ltrace_library(LIBELF elf libelf.h libelf-dev)
ltrace_library(LIBZ z zlib.h zlib1g-dev)
ltrace_module(proto USES base elf SOURCES ${tables} LIBRARIES ${LIBDW} ${LIBELF} ${LIBZ})
