/* What the files of this folder share. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "elf/file.h"
#include "elf/symbols.h"

enum { ELF_VERSION_HIDDEN = 0x8000 };

struct elf_table {
    struct cursor entries, strings;
    struct cursor versions; /* of dynamic symbols only */
    uint8_t word_size;
    size_t count; /* for dynamic symbols, as many as their segment has room for */
};

struct elf_relocations {
    address_t address;
    uint64_t size, relative_count;
    bool has_addends;
};

struct elf_relocation {
    address_t address, addend;
    uint32_t type, symbol;
};

/* How far the search for a separate debug file goes. */
enum elf_reach { ELF_REACH_NONE, ELF_REACH_DISK, ELF_REACH_SERVERS };

typedef VECTOR(struct elf_symbol) elf_symbol_list;

struct elf_image {
    struct elf_info info;
    struct elf_file file;
    struct arena arena;
    struct reporter *reporter;
    const char *root;
    address_t bias;

    struct elf_table dynamic_symbols;
    address_t hash, gnu_hash, frame_header;
    struct elf_relocations rel, rela, jumps;

    struct elf_file debug, mini_debug;
    const char *debug_path; /* as seen from the root under which it was found */
    enum elf_reach searched;

    bool tried_mini_debug, knows_code, knows_functions, knows_ifuncs, knows_slots, knows_probes;
    VECTOR(struct elf_range) code, stubs;
    bool knows_symbols;
    elf_symbol_list functions, ifuncs, symbols;
    VECTOR(struct elf_got_slot) slots;
    VECTOR(struct elf_usdt) probes;
    struct elf_debug *dwarf;
    struct elf_frames *frames;
};

/* Whether `address` is in an executable segment. */
bool elf_is_code(const struct elf_image *image, address_t address);

/* From `address` to the end of its segment; empty and failed if there is none. */
struct cursor elf_cursor_at(const struct elf_image *image, address_t address);

struct elf_table elf_table_over(struct cursor entries, struct cursor strings, uint8_t word_size);

/* The file's symtab; empty if it has none. */
struct elf_table elf_table_of(const struct elf_file *file);

/* `index` is below the table's count. */
GElf_Sym elf_table_entry(const struct elf_table *table, size_t index);
bool elf_table_is_hidden(const struct elf_table *table, size_t index);

/* False unless the entry defines something at an address. The name may still have a version. */
bool elf_table_symbol(const struct elf_image *image, const struct elf_table *table, size_t index,
                      struct elf_symbol *symbol);

size_t elf_dynamic_symbol_count(const struct elf_image *image);

/* The entries of `table` but for the relative ones that are known to lead it. */
struct cursor elf_relocation_entries(const struct elf_image *image,
                                     const struct elf_relocations *table);
bool elf_next_relocation(struct cursor *entries, uint8_t word_size, bool has_addends,
                         struct elf_relocation *relocation);

void elf_add_go_functions(struct elf_image *image, elf_symbol_list *functions);

/* NULL if there is none. */
const struct elf_file *elf_debug_file(struct elf_image *image, enum elf_reach reach);

/* The symbols that stripping took away: those of the debug file, else of MiniDebugInfo. */
struct elf_table elf_debug_table(struct elf_image *image, enum elf_reach reach);

/* Opens the dwz file that `owner` names. */
bool elf_open_shared_debug_file(struct elf_image *image, const char *owner, const char *name,
                                struct cursor build_id, struct elf_file *file);

/* A descriptor of the debug file from the servers of DEBUGINFOD_URLS, or -1. */
int elf_debuginfod_fetch(struct elf_image *image, struct cursor build_id);

void elf_debug_free(struct elf_debug *debug);
void elf_frames_free(struct elf_frames *frames);
