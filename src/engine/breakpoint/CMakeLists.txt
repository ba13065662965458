ltrace_module(engine/breakpoint USES recorder)
