/* Supplies what the agent lacks to record a call: a stub for its return address, and its probe's
 * plan. */
#pragma once

#include "engine/patch/state.h"

/* At a thunk's trap. Returns false if nothing would help the agent, and the call is one for
 * the breakpoint engine. */
bool stubs_supply(struct task *task, const struct edit *edit);

/* The program's own return address, if `address` is in a stub; else `address`. */
address_t stubs_origin(struct fast_space *space, address_t address);

/* At entry to a function that looks at its caller: if a traced call has jumped here, gives it its
 * true return address, and leaves its return to the breakpoint engine. Returns whether so. */
bool stubs_step_aside(struct task *task);
