# With LTRACE_STATIC, ltrace is one file that needs no other.
if(LTRACE_SANITIZE)
    message(FATAL_ERROR "The sanitizers need shared libraries: turn LTRACE_STATIC off")
endif()
set(CMAKE_FIND_LIBRARY_SUFFIXES .a)

# Debian has no archive of Zydis, so there it is compiled from source.
set(LTRACE_ZYDIS_SOURCE ${PROJECT_BINARY_DIR}/zydis
    CACHE PATH "Source of Zydis, used if there is no libZydis.a, and fetched if it is absent")
find_library(ZYDIS_ARCHIVE Zydis)
if(NOT ZYDIS_ARCHIVE)
    if(NOT EXISTS ${LTRACE_ZYDIS_SOURCE})
        execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/fetch-zydis ${LTRACE_ZYDIS_SOURCE})
    endif()
    file(GLOB sources ${LTRACE_ZYDIS_SOURCE}/src/*.c)
    if(NOT sources)
        message(FATAL_ERROR "There is no libZydis.a, and apt could not fetch its source: "
                            "unpack Zydis 4 and name the folder with -DLTRACE_ZYDIS_SOURCE")
    endif()
    add_library(zydis STATIC ${sources})
    target_include_directories(zydis PRIVATE ${LTRACE_ZYDIS_SOURCE}/include
                                             ${LTRACE_ZYDIS_SOURCE}/src)
    target_compile_definitions(zydis PRIVATE ZYDIS_STATIC_BUILD NDEBUG)
    target_compile_options(zydis PRIVATE -w)
    set(LIBZYDIS zydis) # so that it is not looked for
    set(LIBZYDIS_ON zydis)
endif()
