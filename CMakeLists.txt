cmake_minimum_required(VERSION 3.18)
project(ltrace-ng VERSION 1.0.0 LANGUAGES C ASM)

option(LTRACE_STATIC "Link ltrace as one self-contained file" OFF)
option(LTRACE_TESTS "Build the unit tests (needs cmocka)" OFF)
option(LTRACE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(LTRACE_FUZZ "Link the libFuzzer targets, for tests/fuzz/run" OFF)
option(LTRACE_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings
                    -Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough)
if(LTRACE_WERROR)
    add_compile_options(-Werror)
endif()
if(LTRACE_SANITIZE)
    add_compile_options(-g -fsanitize=address,undefined -fno-sanitize-recover=all)
    add_link_options(-fsanitize=address,undefined)
endif()

include(GNUInstallDirs)
include(etc/cmake/module.cmake)
if(LTRACE_STATIC)
    include(etc/cmake/static.cmake)
endif()

foreach(folder IN ITEMS src/base src/record src/capture src/proto src/elf sysdeps/linux src/plan
                        src/target src/trap src/agent src/fast src/decode src/sink
                        src/allocs src/cli)
    add_subdirectory(${folder})
endforeach()

if(TARGET ltrace)
    include(etc/cmake/package.cmake)
endif()

if(LTRACE_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
    add_subdirectory(tests/prototypes)
endif()
if(LTRACE_TESTS OR LTRACE_FUZZ)
    add_subdirectory(tests/fuzz)
endif()
