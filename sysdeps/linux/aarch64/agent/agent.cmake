set(AGENT_FLAGS -mgeneral-regs-only -mbranch-protection=none -mno-outline-atomics)
