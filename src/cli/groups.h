/* Gives the groups in the filters and in --syscalls their members, once the -F files are known. */
#pragma once

#include "cli/options.h"

/* Also works out a --syscalls list that leaves calls out. */
struct error *groups_resolve(struct options *options);
