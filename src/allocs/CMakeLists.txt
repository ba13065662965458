ltrace_module(allocs USES capture sink SOURCES worker/image.S LIBRARIES m)

# The worker is embedded. Its malloc must be the allocator under test, so it is always linked
# dynamically and never instrumented.
set(worker_options -fPIE -fno-builtin $<$<BOOL:${LTRACE_SANITIZE}>:-fno-sanitize=all>)
add_executable(allocs_worker worker/worker.c worker/allocator.c)
target_include_directories(allocs_worker PRIVATE ${PROJECT_BINARY_DIR}/include/base
                                                 ${PROJECT_BINARY_DIR}/include/allocs)
target_compile_options(allocs_worker PRIVATE ${worker_options})
target_link_options(allocs_worker PRIVATE ${worker_options} -pie -pthread -Wl,-z,now)
set(worker ${CMAKE_CURRENT_BINARY_DIR}/allocs_worker)
set_source_files_properties(worker/image.S PROPERTIES OBJECT_DEPENDS ${worker}
                            COMPILE_DEFINITIONS WORKER_PATH="${worker}")
add_dependencies(lt_allocs allocs_worker)

add_executable(ltrace-allocs program/main.c)
target_compile_definitions(ltrace-allocs PRIVATE LTRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(ltrace-allocs lt_allocs $<$<BOOL:${LTRACE_STATIC}>:-static>)
set_target_properties(ltrace-allocs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS ltrace-allocs)
