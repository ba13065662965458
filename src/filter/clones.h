/* The suffixes that compilers give to the copies and parts of a function. */
#pragma once

#include "base/common.h"

/* The length of f in f.constprop.0, f.isra.0 and their like, which are called in place of f. 0 for
 * any other name, such as f.part.0, which f itself calls. */
size_t clone_origin_length(const char *symbol);

/* f.cold, which f jumps to. */
bool is_cold_part(const char *symbol);
