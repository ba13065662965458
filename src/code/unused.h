/* Lifting tens of thousands of traps takes a tenth of a second. So before a detach, those that no
 * thread has hit go a few pages at a time, and stops are handled in between. */
#pragma once

#include "code/edits.h"

/* Starts of blocks of MEMORY_BLOCK bytes. */
typedef VECTOR(address_t) page_list;

void unused_find_pages(const struct edits *edits, page_list *pages);
void unused_lift_page(struct edits *edits, address_t page);
