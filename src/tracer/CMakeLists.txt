ltrace_module(tracer USES engine/breakpoint engine/patch)
