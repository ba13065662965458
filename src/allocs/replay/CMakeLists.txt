ltrace_module(allocs/replay USES allocs/format sink SOURCES worker/image.S LIBRARIES m)

# The worker is embedded. Its malloc must be the allocator under test, so it is always linked
# dynamically and never instrumented.
set(worker_options -fPIE -fno-builtin $<$<BOOL:${LTRACE_SANITIZE}>:-fno-sanitize=all>)
add_executable(allocs_worker worker/worker.c worker/allocator.c)
target_include_directories(allocs_worker PRIVATE ${PROJECT_BINARY_DIR}/include/base
                                                 ${PROJECT_BINARY_DIR}/include/allocs_replay)
target_compile_options(allocs_worker PRIVATE ${worker_options})
target_link_options(allocs_worker PRIVATE ${worker_options} -pie -pthread -Wl,-z,now)
target_link_libraries(allocs_worker ${CMAKE_DL_LIBS})

# A self-contained ltrace-allocs is copied to other systems. glibc 2.34 gave these functions new
# versions, which an older one lacks, and moved them out of libpthread and libdl.
if(LTRACE_STATIC)
    foreach(name IN ITEMS __libc_start_main dladdr pthread_attr_setstacksize pthread_create
                          pthread_join sem_init sem_post sem_trywait sem_wait)
        string(APPEND jumps ".symver old_${name}, ${name}@${GLIBC_FIRST_VERSION}\n"
                            ".globl ${name}\n.hidden ${name}\n${name}: ${JUMP_TO} old_${name}\n")
    endforeach()
    set(old_versions ${CMAKE_CURRENT_BINARY_DIR}/old_versions.s)
    file(WRITE ${old_versions} "${jumps}.section .note.GNU-stack, \"\"\n")
    target_sources(allocs_worker PRIVATE ${old_versions})
    target_link_libraries(allocs_worker -Wl,--no-as-needed -l:libpthread.so.0 -l:libdl.so.2)
endif()

set(worker ${CMAKE_CURRENT_BINARY_DIR}/allocs_worker)
set_source_files_properties(worker/image.S PROPERTIES OBJECT_DEPENDS ${worker}
                            COMPILE_DEFINITIONS WORKER_PATH="${worker}")
add_dependencies(lt_allocs_replay allocs_worker)
