/* Much is read from a file when it is first needed, which can take a quarter of a second. These do
 * that for the selected sites at once, so that no thread waits for it at a later call. */
#pragma once

#include "engine/core/state.h"

void read_ahead_prototypes(struct core *core, const struct selector *selector);

/* For a module with less code, the wait is a few milliseconds, and it may never come. */
enum { LARGE_CODE_SIZE = 4 << 20 };

/* What unwinding, patching and the naming of pointers need to know of the modules from index
 * `first` on that have this much code. */
void read_ahead_code(struct core *core, const struct selector *selector, size_t first,
                     uint64_t min_size);
