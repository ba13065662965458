# These tests go all the way from a prototype to the printed values.
foreach(name IN ITEMS values formats bounds conventions)
    target_link_libraries(plan_test_${name} lt_decode)
endforeach()

# The compiler is the judge of each convention: a caller built for it stops in each of its calls,
# and the test captures them.
set(here ${CMAKE_CURRENT_LIST_DIR})
add_executable(plan_test_calls ${here}/calls/test_calls.c ${here}/call.c)
target_include_directories(plan_test_calls PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(plan_test_calls lt_plan lt_decode ${LIBCMOCKA})

include(${here}/${LTRACE_ARCH}/calls.cmake)
foreach(abi machine IN ZIP_LISTS abis machines)
    add_executable(plan_caller_${abi} ${here}/calls/caller.c ${here}/${LTRACE_ARCH}/spy_${abi}.S)
    target_include_directories(plan_caller_${abi} PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_compile_options(plan_caller_${abi} PRIVATE ${machine} ${caller_options} -fno-pie
                           -fno-sanitize=all -Wno-unused-parameter -Wno-psabi)
    target_link_options(plan_caller_${abi} PRIVATE ${machine} -no-pie -fno-sanitize=all)
    add_dependencies(plan_test_calls plan_caller_${abi})
    add_test(NAME plan_test_calls_${abi}
             COMMAND plan_test_calls ${abi} $<TARGET_FILE:plan_caller_${abi}>)
    set_tests_properties(plan_test_calls_${abi} PROPERTIES TIMEOUT 120 LABELS plan)
endforeach()

add_test(NAME plan_freestanding
         COMMAND ${CMAKE_CURRENT_LIST_DIR}/freestanding ${CMAKE_C_COMPILER} ${PROJECT_SOURCE_DIR})
set_tests_properties(plan_freestanding PROPERTIES TIMEOUT 120 LABELS plan)
