/* Traps that no table has any more. A child that was forked just before may still have them. */
#pragma once

#include "code/edits.h"

/* All zeroes is empty. */
struct retired_traps {
    struct map all;
};

/* Forgets the edits in a module that is gone, and its sites in other modules; with NULL, all edits.
 */
void edits_retire(struct edits *edits, const struct module *module, struct retired_traps *retired);

/* Takes out of `memory` those that it has. Does not allocate. Returns false if a write has failed.
 */
bool retired_traps_scrub(const struct retired_traps *retired, struct remote_memory *memory);

void retired_traps_expire(struct retired_traps *retired);
void retired_traps_free(struct retired_traps *retired);
