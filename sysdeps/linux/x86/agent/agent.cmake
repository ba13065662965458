set(AGENT_FLAGS -mgeneral-regs-only -fcf-protection=none)
