/* The direct jumps and calls that lead just past a function's entry, as written assembly may have.
 * Finding them takes a pass over all code of the module, so they are kept with its file. */
#pragma once

#include "module/space.h"

/* Addresses in the file. `from` may be the middle of another instruction. */
struct branch {
    address_t from, to;
};

typedef VECTOR(struct branch) branch_list;
typedef VECTOR(address_t) address_list;

/* Makes one pass for all of these entries, unless each is known. */
void branches_search(const struct module *module, const address_list *entries);

/* Those into the few bytes after an entry; NULL if it has not been searched for. */
const branch_list *branches_after(const struct module *module, address_t entry);

/* For the image store. */
void branches_free(struct map *branches);
