ltrace_module(engine/patch USES engine/core agent)

# The agent is compiled into the program.
add_dependencies(lt_engine_patch ltrace_agent)
set(agent ${PROJECT_BINARY_DIR}/src/agent/${CMAKE_SHARED_MODULE_PREFIX}ltrace_agent.so)
set_source_files_properties(payload.c PROPERTIES OBJECT_DEPENDS ${agent}
                            COMPILE_DEFINITIONS AGENT_FILE="${agent}")
