# Sets LIBZYDIS. Debian has no archive of Zydis, and older systems have no Zydis 4, so it can be
# compiled from source.
set(LTRACE_ZYDIS_SOURCE ${PROJECT_BINARY_DIR}/zydis
    CACHE PATH "Source of Zydis 4 with dependencies/zycore, used if the system lacks the library")
set(zycore ${LTRACE_ZYDIS_SOURCE}/dependencies/zycore)

# Zydis 3 has no Disassembler.h.
find_path(LIBZYDIS_INCLUDE Zydis/Disassembler.h)
find_library(LIBZYDIS_ARCHIVE libZydis.a)
if(LTRACE_STATIC AND NOT LIBZYDIS_ARCHIVE AND NOT EXISTS ${zycore})
    execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/fetch-zydis ${LTRACE_ZYDIS_SOURCE})
endif()

if(LIBZYDIS_INCLUDE AND (LIBZYDIS_ARCHIVE OR NOT LTRACE_STATIC))
    ltrace_library(LIBZYDIS Zydis Zydis/Disassembler.h libzydis-dev)
elseif(EXISTS ${zycore})
    file(GLOB zydis_sources ${LTRACE_ZYDIS_SOURCE}/src/*.c)
    add_library(zydis STATIC ${zydis_sources})
    target_include_directories(zydis SYSTEM PUBLIC ${LTRACE_ZYDIS_SOURCE}/include ${zycore}/include
                               PRIVATE ${LTRACE_ZYDIS_SOURCE}/src)
    target_compile_definitions(zydis PRIVATE ZYDIS_STATIC_BUILD ZYCORE_STATIC_BUILD NDEBUG)
    target_compile_options(zydis PRIVATE -w)
    install(FILES ${LTRACE_ZYDIS_SOURCE}/LICENSE RENAME zydis
            DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences)
    install(FILES ${zycore}/LICENSE RENAME zycore DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences)
    set(LIBZYDIS zydis)
else()
    ltrace_missing("Zydis 4, from libzydis-dev, or its source in -DLTRACE_ZYDIS_SOURCE=FOLDER")
endif()
