# Read by cpack before it installs into the package.
foreach(tool IN ITEMS file dpkg-shlibdeps)
    find_program(${tool}_path ${tool})
    if(NOT ${tool}_path)
        message(FATAL_ERROR "${tool} is missing: install file and dpkg-dev, or run etc/release")
    endif()
endforeach()
set(ENV{LTRACE_MAKES_DEB} 1)
