add_subdirectory(format)
add_subdirectory(record)
add_subdirectory(replay)

# For the tests that go from a recording to its replay.
add_library(lt_allocs INTERFACE)
target_link_libraries(lt_allocs INTERFACE lt_allocs_record lt_allocs_replay)

add_executable(ltrace-allocs program/main.c)
target_compile_definitions(ltrace-allocs PRIVATE LTRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ltrace-allocs lt_allocs_replay $<$<BOOL:${LTRACE_STATIC}>:-static>)
set_target_properties(ltrace-allocs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS ltrace-allocs)
