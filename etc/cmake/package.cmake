# What `cmake --install` installs, and the .deb that `cpack` makes of it.
if(LTRACE_STATIC)
    target_sources(ltrace PRIVATE src/cli/static/standalone.c)
    target_link_options(ltrace PRIVATE -static -Wl,--wrap=dlopen)
    ltrace_notice(libc6-dev)
    ltrace_notice(libgcc-s1)
endif()

install(TARGETS ltrace)
install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})

foreach(program IN ITEMS ltrace ltrace-allocs)
    install(FILES etc/completions/${program}.bash RENAME ${program}
            DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

    # zsh looks in one folder for the system's packages, and in another below /usr/local.
    install(CODE "
        set(folder site-functions)
        if(CMAKE_INSTALL_PREFIX MATCHES \"(^|/)usr$\")
            set(folder vendor-completions)
        endif()
        file(INSTALL \"${PROJECT_SOURCE_DIR}/etc/completions/${program}.zsh\" RENAME _${program}
             DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/zsh/\${folder}\")")
endforeach()

file(GLOB manuals CONFIGURE_DEPENDS doc/*.[1-8])
foreach(manual IN LISTS manuals)
    string(REGEX MATCH ".$" section ${manual})
    install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()
install(DIRECTORY doc/ DESTINATION ${CMAKE_INSTALL_DOCDIR} FILES_MATCHING PATTERN *.md)
ltrace_install_notices()

# A distributor puts an address of their own here.
set(LTRACE_MAINTAINER "The ltrace-ng project <no-reply@ltrace-ng.invalid>"
    CACHE STRING "Maintainer field of the .deb")
set(CPACK_PACKAGE_CONTACT ${LTRACE_MAINTAINER})
configure_file(etc/cmake/debian.cmake.in debian.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/debian.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/cpack.cmake)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "library call tracer")
set(CPACK_PACKAGE_DESCRIPTION "Shows the library calls, system calls and signals of a program.
It takes the options, filters and prototype files of ltrace.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_PROVIDES ltrace)
set(CPACK_DEBIAN_PACKAGE_CONFLICTS ltrace)
set(CPACK_DEBIAN_PACKAGE_REPLACES ltrace)
if(NOT LTRACE_STATIC)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
    set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)
endif()
include(CPack)
