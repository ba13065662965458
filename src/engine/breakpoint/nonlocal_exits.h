/* Traps on longjmp and on C++'s catch, which tell of the frames that they abandon. */
#pragma once

#include "engine/breakpoint/state.h"

/* Plants them in all modules. */
void nonlocal_exits_watch(struct breakpoint_space *space);

/* For a new module; the caller plants them. */
void nonlocal_exits_want(struct breakpoint_space *space, const struct module *module);

/* For ROLE_LONGJMP and ROLE_CATCH. */
void nonlocal_exits_hit(struct task *task, struct edit *edit);
