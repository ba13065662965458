/* Finds edits that are no longer in the memory: the program has dropped their page, which then
 * comes from its file again, or has written other code there. */
#pragma once

#include "code/edits.h"

struct vanished {
    address_t address; /* of one such edit, or 0 if there is none */
    bool is_lost;      /* its code is other than it was, so it has not been put back */
};

/* Looks at up to `count` edits, going on from those of the last call, and puts back what it can. */
struct vanished vanished_search(struct edits *edits, size_t count);
