/* The breakpoint engine: records a call at the trap on its site, and its return at a trap on its
 * return address. */
#pragma once

#include "engine/core/core.h"

/* Call before core_start(). */
void breakpoint_engine_add(struct core *core);
