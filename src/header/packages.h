/* Asks pkg-config where headers are. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

/* Adds the compiler options of the packages that hold these headers, and then the folders of all
 * others, for what a header includes in turn. Adds nothing without pkg-config. */
void packages_add_options(string_list *options, const string_list *headers, struct arena *arena);
