ltrace_module(engine/breakpoint USES engine/core)
