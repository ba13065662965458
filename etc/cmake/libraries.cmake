# Finds what the build needs, names all that is missing in one message, and gathers the licences of
# what is linked in.
include(CheckCSourceCompiles)
include(CheckIncludeFile)

function(ltrace_missing what)
    set_property(GLOBAL APPEND PROPERTY ltrace_missing "  ${what}")
endfunction()

function(ltrace_report_missing)
    get_property(missing GLOBAL PROPERTY ltrace_missing)
    if(missing)
        list(REMOVE_DUPLICATES missing)
        list(JOIN missing "\n" lines)
        message(FATAL_ERROR "These are missing; etc/quickstart installs the packages, "
                            "whose names here are Debian's:\n${lines}\n")
    endif()
endfunction()

# ltrace_notice(PACKAGE): code of that Debian package is linked into the programs.
function(ltrace_notice package)
    set_property(GLOBAL APPEND PROPERTY ltrace_notices ${package})
endfunction()

# Each package's copyright file, and a list of the source packages. Self-contained programs go to
# other systems, so they also get the full licences that those files refer to.
function(ltrace_install_notices)
    get_property(packages GLOBAL PROPERTY ltrace_notices)
    list(REMOVE_DUPLICATES packages)
    set(folder ${CMAKE_INSTALL_DOCDIR}/licences)
    foreach(package IN LISTS packages)
        set(notice /usr/share/doc/${package}/copyright)
        install(FILES ${notice} RENAME ${package} OPTIONAL DESTINATION ${folder})
        if(LTRACE_STATIC AND NOT EXISTS ${notice})
            message(WARNING "There is no ${notice}: add that licence before you pass ltrace on")
        endif()
    endforeach()
    execute_process(COMMAND dpkg-query -W -f "\${source:Package} \${source:Version}\n" ${packages}
                    OUTPUT_VARIABLE sources ERROR_QUIET)
    string(REGEX MATCHALL "[^\n]+" sources "${sources}")
    list(REMOVE_DUPLICATES sources)
    list(JOIN sources "\n    " sources)
    configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/licences.in licences @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/licences RENAME README DESTINATION ${folder})
    if(LTRACE_STATIC)
        set(texts GPL-2 GPL-3 LGPL-2 LGPL-2.1 LGPL-3)
        list(TRANSFORM texts PREPEND /usr/share/common-licenses/)
        install(FILES ${texts} OPTIONAL DESTINATION ${folder})
    endif()
endfunction()

# ltrace_library(VARIABLE NAME HEADER PACKAGE): sets VARIABLE to the shared libNAME, or with
# LTRACE_STATIC to its archive, and VARIABLE_INCLUDE to the folder of its header.
function(ltrace_library variable name header package)
    set(cached ${variable}_SHARED)
    set(file lib${name})
    if(LTRACE_STATIC)
        set(cached ${variable}_ARCHIVE)
        set(file lib${name}.a)
        set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
    endif()
    find_library(${cached} ${name})
    find_path(${variable}_INCLUDE ${header} PATH_SUFFIXES lib${name})
    if(NOT ${cached} OR NOT ${variable}_INCLUDE)
        ltrace_missing("${file} and <${header}>, from ${package}")
    elseif(${cached} MATCHES "\\.a$")
        ltrace_notice(${package})
    endif()
    set(${variable} ${${cached}} PARENT_SCOPE)
endfunction()

# Only success is remembered, so that installing what was missing is enough.
check_include_file(linux/close_range.h HAVE_LINUX_5_9_HEADERS)
if(NOT HAVE_LINUX_5_9_HEADERS)
    unset(HAVE_LINUX_5_9_HEADERS CACHE)
    ltrace_missing("the headers of Linux 5.9 or later, from linux-libc-dev")
endif()

check_c_source_compiles("#include <stdio.h>
    #if defined __GLIBC__ && __GLIBC__ * 100 + __GLIBC_MINOR__ < 231
    #error
    #endif
    int main(void) { return 0; }" HAVE_RECENT_LIBC)
if(NOT HAVE_RECENT_LIBC)
    unset(HAVE_RECENT_LIBC CACHE)
    ltrace_missing("glibc 2.31 or later")
endif()
