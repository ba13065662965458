/* Code that the program has copied elsewhere with our edits in it, as V8 may. Both of these take
 * all edits of their kind out of such a copy, and return the module that it is of, or NULL. */
#pragma once

#include "code/edits.h"

/* At an unknown trap. The copy's traps are then in the table, as lifted. */
const struct module *copies_fix_up_traps(struct edits *edits, address_t trap);

/* At a fault that may be the destination of a copied jump. `pc` becomes the address of that. */
const struct module *copies_fix_up_jumps(struct edits *edits, address_t *pc);
