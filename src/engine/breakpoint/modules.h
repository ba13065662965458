/* Keeps a space's breakpoints in step with its modules. */
#pragma once

#include "engine/breakpoint/engine.h"

void modules_read_program(struct engine *engine, struct trap_space *space);

/* Plants the breakpoints of a space that has none yet. Its threads may be running. */
void modules_populate(struct engine *engine, struct trap_space *space);

/* Follows the loader's changes. */
void modules_update(struct engine *engine, struct trap_space *space);

/* For a site that is found while the program runs. */
void modules_add_site(struct engine *engine, struct trap_space *space,
                      const struct probe_site *site);

/* From now on, longjmp and C++ exceptions tell which frames they abandon. */
void modules_see_leaps(struct trap_space *space);

/* Undoes our raising of USDT semaphores, in the space's memory or a forked copy of it. */
void modules_lower_semaphores(const struct trap_space *space, struct remote_memory *memory);
