add_executable(prototype_dump dump.c)
target_link_libraries(prototype_dump lt_proto lt_sysdeps)
