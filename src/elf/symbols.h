/* What an image defines and what it imports. */
#pragma once

#include "elf/image.h"

struct elf_symbol {
    const char *name; /* without a version */
    address_t address;
    uint64_t size;
    bool is_function; /* STT_FUNC or STT_GNU_IFUNC, in an executable segment */
    bool is_ifunc;
    bool is_exported;
};

/* The defined functions of all symbol tables, and of a separate debug file (build-id, debuglink,
 * MiniDebugInfo, debuginfod) if the image is stripped; a stripped Go program gives those of its
 * own function table. Sorted by address, each pair of name and address once. The aliases of one
 * address come best name first: exported, default version, fewest leading underscores, shortest. */
const struct elf_symbol *elf_functions(struct elf_image *image, size_t *count);

/* The function that starts at `address`, or the variable that holds it, by its best name; or NULL.
 * No debug file is fetched for this. */
const struct elf_symbol *elf_symbol_at(struct elf_image *image, address_t address);

/* Only the IFUNCs, in the same order, and without looking for a debug file. */
const struct elf_symbol *elf_indirect_functions(struct elf_image *image, size_t *count);

/* An exported function or variable, in its default version; quick, by the image's hash table.
 * A name that has only older versions gives one of those. */
bool elf_find_export(struct elf_image *image, const char *name, struct elf_symbol *symbol);

/* The same, and failing that from the image's own symtab; `in_debug_file` searches that too. */
bool elf_find_symbol(struct elf_image *image, const char *name, bool in_debug_file,
                     struct elf_symbol *symbol);

/* Gives the name of each symbol, defined or not, in the image's own tables. */
void elf_visit_names(const struct elf_image *image, void (*visit)(void *context, const char *name),
                     void *context);

/* A dynamic relocation, of whatever type but the relative ones, unless it names a symbol that is
 * known to be data. Relative ones that the linker has not counted (DT_RELACOUNT) stay in. */
struct elf_got_slot {
    address_t address;
    uint32_t type;    /* R_* */
    const char *name; /* "" without a symbol */
    address_t addend; /* explicit, or read from the slot */
};

const struct elf_got_slot *elf_got_slots(struct elf_image *image, size_t *count);

/* A SystemTap SDT note, corrected for prelinking. */
struct elf_usdt {
    const char *provider, *name, *operands;
    address_t address;
    address_t semaphore; /* or 0 */
};

const struct elf_usdt *elf_usdt_probes(struct elf_image *image, size_t *count);
