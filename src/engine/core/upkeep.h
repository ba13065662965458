/* Puts back the edits that have vanished from a program's code, and says so. */
#pragma once

#include "engine/core/state.h"

/* Looks at a few edits of one space after another. */
void upkeep_tick(struct core *core);

/* Has the space looked at once more, when its program is about to end. Wants a trap for that, if
 * it has a C library. */
bool upkeep_watch_exit(struct space *space);

/* That look. */
void upkeep_finish(struct space *space);

/* The same for every space, before a detach. */
void upkeep_release(struct core *core);
