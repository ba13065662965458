/* Finds the interpreters among the modules of an address space. */
#pragma once

#include "module/space.h"

/* `refused` holds the files that `reporter` has been told cannot be read; each is said once. */
const struct interpreters *space_interpreters(struct address_space *space, struct map *refused,
                                              struct reporter *reporter);
