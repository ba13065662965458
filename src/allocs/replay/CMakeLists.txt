ltrace_module(allocs/replay USES allocs/format sink SOURCES worker/image.S LIBRARIES m)

# The worker is embedded. Its malloc must be the allocator under test, so it is always linked
# dynamically and never instrumented.
set(worker_options -fPIE -fno-builtin $<$<BOOL:${LTRACE_SANITIZE}>:-fno-sanitize=all>)
add_executable(allocs_worker worker/worker.c worker/allocator.c)
target_include_directories(allocs_worker PRIVATE ${PROJECT_BINARY_DIR}/include/base
                                                 ${PROJECT_BINARY_DIR}/include/allocs_replay)
target_compile_options(allocs_worker PRIVATE ${worker_options})
target_link_options(allocs_worker PRIVATE ${worker_options} -pie -pthread -Wl,-z,now)
set(worker ${CMAKE_CURRENT_BINARY_DIR}/allocs_worker)
set_source_files_properties(worker/image.S PROPERTIES OBJECT_DEPENDS ${worker}
                            COMPILE_DEFINITIONS WORKER_PATH="${worker}")
add_dependencies(lt_allocs_replay allocs_worker)
