# The tracer uses the headers. The C files make a shared object without a C library, in which
# the capture interpreter and the walkers of interpreted stacks are compiled a second time.
file(GLOB agent_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
ltrace_module(agent USES capture record runtime EXCLUDE ${agent_sources})

set(machine ${PROJECT_SOURCE_DIR}/sysdeps/linux/${LTRACE_ARCH}/agent)
include(${machine}/agent.cmake)
file(GLOB more_sources CONFIGURE_DEPENDS ${machine}/*.S ${PROJECT_SOURCE_DIR}/src/capture/*.c
                                         ${PROJECT_SOURCE_DIR}/src/runtime/*.c)
add_library(ltrace_agent MODULE ${agent_sources} ${more_sources})
foreach(module IN ITEMS agent capture record runtime base)
    target_include_directories(ltrace_agent PRIVATE ${PROJECT_BINARY_DIR}/include/${module})
endforeach()
target_include_directories(ltrace_agent PRIVATE ${machine})
target_compile_definitions(ltrace_agent PRIVATE RUNTIME_IN_AGENT)

set(flags -O2 -g0 -ffreestanding -fbuiltin -fno-sanitize=all -fno-stack-protector -U_FORTIFY_SOURCE
          -fasynchronous-unwind-tables -fvisibility=hidden -flto=auto ${AGENT_FLAGS})
target_compile_options(ltrace_agent PRIVATE ${flags})
target_link_options(ltrace_agent PRIVATE ${flags} -nostdlib -s
                    LINKER:-z,defs,-z,noexecstack,-z,nodelete,--eh-frame-hdr,--build-id,-Bsymbolic)

install(FILES ltrace-hook.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
