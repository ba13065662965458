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
