/* Much is read from a file when it is first needed, which can take a quarter of a second. These do
 * that for the selected sites at once, so that no thread waits for it at a later call. */
#pragma once

#include "engine/core/state.h"

void read_ahead_prototypes(struct core *core, const struct selector *selector);

/* What unwinding, patching and the naming of pointers need to know. */
void read_ahead_code(struct core *core, const struct selector *selector);
