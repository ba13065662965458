/* An image's debug information, its own or from a separate file. */
#pragma once

#include "elf/image.h"

struct Dwarf;

/* NULL if there is none. */
struct Dwarf *elf_dwarf(struct elf_image *image);

/* Whether the file itself holds it, so that nothing needs to be looked for. */
bool elf_has_own_dwarf(const struct elf_image *image);

/* Whether the calling thread may wait for a debuginfod server; at first it may. */
void elf_allow_servers(bool allowed);

struct elf_position {
    const char *function, *file; /* "" if not known; the function's name is the mangled one */
    uint32_t line, column;
};

/* Describes the instruction at `address`: the inlined functions, innermost first, and last the
 * function that has a symbol, whose address goes to `start` (0 if there is none). Returns how
 * many positions were written, from 1 to `room`. */
size_t elf_describe(struct elf_image *image, address_t address, struct elf_position *positions,
                    size_t room, address_t *start);

/* The same from symbols alone, so there is one position, with no line. */
size_t elf_describe_briefly(struct elf_image *image, address_t address,
                            struct elf_position *position, address_t *start);
