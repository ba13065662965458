# Each MODULE/test_NAME.c is a cmocka program linked with that module, and with the other
# C files of its folder. Its first argument is the folder of sample files.
set(LTRACE_STATIC OFF) # cmocka has no archive
ltrace_library(LIBCMOCKA cmocka cmocka.h libcmocka-dev)

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(source IN LISTS tests)
    get_filename_component(module ${source} DIRECTORY)
    get_filename_component(name ${source} NAME_WE)
    file(GLOB helpers CONFIGURE_DEPENDS ${module}/*.c)
    list(FILTER helpers EXCLUDE REGEX "/test_[^/]*$")
    add_executable(${module}_${name} ${source} ${helpers})
    target_include_directories(${module}_${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_link_libraries(${module}_${name} lt_${module} ${LIBCMOCKA})
    add_test(NAME ${module}_${name} COMMAND ${module}_${name} ${PROJECT_SOURCE_DIR}/tests/samples)
    set_tests_properties(${module}_${name} PROPERTIES TIMEOUT 120 LABELS ${module})
endforeach()

# A folder whose tests need more than that says so in its own needs.cmake.
file(GLOB needs CONFIGURE_DEPENDS */needs.cmake)
foreach(file IN LISTS needs)
    include(${file})
endforeach()
