/* Split DWARF: the .dwo files that skeleton units name. */
#pragma once

#include <elfutils/libdw.h>

/* The entry that has the unit's children: a skeleton's is in its .dwo file. That must be an
 * ordinary file inside the image's root. Nothing else may ask libdw for a unit's sub-DIE. */
Dwarf_Die elf_full_unit(Dwarf_Die *unit);

/* Names the root of `dwarf`, as for elf_image_open(); NULL forgets it. It is "" until then. */
void elf_set_split_root(Dwarf *dwarf, const char *root);
