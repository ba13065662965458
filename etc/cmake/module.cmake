# ltrace_module(NAME [USES module...] [LIBRARIES library...] [SOURCES file...] [EXCLUDE file...])
#
# Makes the current folder the target lt_NAME, whose headers are included as "NAME/header.h".
# A module can reach only the headers of the modules that it uses, so a wrong dependency does
# not compile. A NAME such as engine/patch gives lt_engine_patch.
function(ltrace_module name)
    cmake_parse_arguments(ARG "" "" "USES;LIBRARIES;SOURCES;EXCLUDE" ${ARGN})
    file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
    list(APPEND sources ${ARG_SOURCES})
    if(ARG_EXCLUDE)
        list(REMOVE_ITEM sources ${ARG_EXCLUDE})
    endif()

    set(path ${name})
    string(REPLACE / _ name ${path})
    set(headers ${PROJECT_BINARY_DIR}/include/${name})
    get_filename_component(parent ${headers}/${path} DIRECTORY)
    file(MAKE_DIRECTORY ${parent})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${headers}/${path} SYMBOLIC)

    if(sources)
        add_library(lt_${name} STATIC ${sources})
        set(scope PUBLIC)
    else()
        add_library(lt_${name} INTERFACE)
        set(scope INTERFACE)
    endif()
    list(TRANSFORM ARG_USES REPLACE / _)
    list(TRANSFORM ARG_USES PREPEND lt_)
    target_include_directories(lt_${name} ${scope} ${headers})
    target_link_libraries(lt_${name} ${scope} ${ARG_USES} ${ARG_LIBRARIES})
endfunction()

# ltrace_library(VARIABLE NAME HEADER PACKAGE): finds libNAME, or says which package to install.
function(ltrace_library variable name header package)
    find_library(${variable} ${name})
    find_path(${variable}_HEADER ${header})
    if(NOT ${variable} OR NOT ${variable}_HEADER)
        message(FATAL_ERROR "lib${name} is missing: install ${package}, or run etc/quickstart")
    endif()

    # What is linked in goes out with its own licence.
    if(${variable} MATCHES "\\.a$")
        install(FILES /usr/share/doc/${package}/copyright RENAME ${package} OPTIONAL
                DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences)
    endif()
endfunction()

option(LTRACE_ARCHIVES "Link static archives where they exist, which starts faster" ON)

# ltrace_archive(VARIABLE NAME HEADER PACKAGE): the same, but prefers libNAME.a.
function(ltrace_archive variable name header package)
    if(LTRACE_ARCHIVES)
        set(CMAKE_FIND_LIBRARY_SUFFIXES .a .so)
    endif()
    ltrace_library(${variable}_${LTRACE_ARCHIVES} ${name} ${header} ${package})
    set(${variable} ${${variable}_${LTRACE_ARCHIVES}} PARENT_SCOPE)
endfunction()
