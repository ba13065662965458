/* What the Go runtime's function table says of a function's arguments. */
#pragma once

#include "elf/image.h"

enum { GO_LISTED_ARGUMENTS = 10 };

/* All zeroes if nothing is known. */
struct go_arguments {
    bool is_known;
    size_t size; /* of all arguments, and of the results that are on the stack, with padding */

    /* From Go 1.18 on, the first ten scalars are listed. An offset is UINT8_MAX if it is not told.
     */
    size_t listed;
    uint8_t offsets[GO_LISTED_ARGUMENTS];
    bool lists_all;
};

/* It needs the symbol table. */
struct go_arguments elf_go_arguments(struct elf_image *image, address_t entry);
