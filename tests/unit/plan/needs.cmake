# These tests go all the way from a prototype to the printed values.
foreach(name IN ITEMS values formats bounds conventions)
    target_link_libraries(plan_test_${name} lt_decode)
endforeach()
include(${CMAKE_CURRENT_LIST_DIR}/${LTRACE_ARCH}/calls.cmake OPTIONAL)

add_test(NAME plan_freestanding
         COMMAND ${CMAKE_CURRENT_LIST_DIR}/freestanding ${CMAKE_C_COMPILER} ${PROJECT_SOURCE_DIR})
set_tests_properties(plan_freestanding PROPERTIES TIMEOUT 120 LABELS plan)
