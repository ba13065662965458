ltrace_module(cli USES allocs/record sink sql tracer EXCLUDE main.c)
target_compile_definitions(lt_cli PRIVATE LTRACE_VERSION="${PROJECT_VERSION}")

add_executable(ltrace main.c)
target_link_libraries(ltrace lt_cli)
set_target_properties(ltrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
