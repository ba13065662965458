ltrace_module(engine/core USES code recorder)
