/* Finds the entries of functions. A unit is indexed when an address in it is first asked for; a
 * name, or an address that .debug_aranges does not know, has all of them indexed. */
#include "elf/split.h"
#include "proto/debug.h"

#include <dwarf.h>
#include <gelf.h>
#include <string.h>

enum { MAX_NESTING = 32, IDENTIFYING_BYTES = 1024 };

struct unit {
    Dwarf_Off offset; /* of its entry in the main file */
    bool has_types;
};

struct place {
    const struct unit *unit;
    Dwarf_Off offset;
    bool is_definition;
    const struct place *same_address;
};

struct indexer {
    struct arena *arena;
    struct debug_module *module;
    struct unit *unit;
};

/* A closed Dwarf's address may be used again, so the start of the file, which holds the build
 * id, is part of the key. */
struct debug_module *debug_module_of(struct debug_importer *importer, Dwarf *dwarf)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(dwarf_getelf(dwarf), &size);
    uint64_t key = hash_mix((uintptr_t)dwarf, size);
    if (bytes)
        key = hash_mix(key, hash_bytes(bytes, MIN(size, IDENTIFYING_BYTES)));
    struct debug_module *module = map_get(&importer->modules, key);
    if (!module) {
        module = NEW(struct debug_module);
        module->follows_inner_pointers = importer->follows_inner_pointers;
        map_put(&importer->modules, key, module);
    }
    return module;
}

void debug_importer_clear(struct debug_importer *importer)
{
    MAP_EACH (entry, &importer->modules) {
        struct debug_module *module = entry->value;
        map_free(&module->units);
        map_free(&module->by_address);
        map_free(&module->by_name);
        map_free(&module->indirect);
        map_free(&module->globals);
        map_free(&module->types);
    }
    map_free_with_values(&importer->modules);
}

static uint64_t name_key(const char *name)
{
    return hash_bytes(name, strlen(name));
}

static uint64_t symbol_key(const char *name, address_t address)
{
    return hash_mix(hash_bytes(name, strcspn(name, "@")), address);
}

static void read_symbols(struct debug_module *module, Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int at = 0; gelf_getsym(data, at, &symbol); at++) {
            const char *name = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC
                                   ? elf_strptr(elf, header.sh_link, symbol.st_name)
                                   : NULL;
            if (name)
                map_put(&module->indirect, symbol_key(name, symbol.st_value), module);
            if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
                GELF_ST_BIND(symbol.st_info) != STB_LOCAL)
                map_put(&module->globals, symbol.st_value, module);
        }
    }
}

bool debug_is_indirect(struct debug_module *module, Dwarf *dwarf, const char *name,
                       address_t address)
{
    if (!module->has_read_symbols)
        read_symbols(module, dwarf_getelf(dwarf));
    module->has_read_symbols = true;
    return map_get(&module->indirect, symbol_key(name, address));
}

/* 0 if the function has no code. Where that is split, compilers list the entry's part first. */
static address_t entry_of(Dwarf_Die *die)
{
    Dwarf_Addr entry = 0, base, end;
    if (!dwarf_entrypc(die, &entry))
        return entry;
    return dwarf_hasattr(die, DW_AT_ranges) && dwarf_ranges(die, 0, &base, &entry, &end) > 0 ? entry
                                                                                             : 0;
}

static struct place *new_place(struct indexer *indexer, Dwarf_Die *die, address_t entry)
{
    struct place *place = arena_take(indexer->arena, sizeof *place);
    *place = (struct place){indexer->unit, dwarf_dieoffset(die), entry != 0, NULL};
    return place;
}

static void index_function(struct indexer *indexer, Dwarf_Die *die)
{
    struct debug_module *module = indexer->module;
    address_t entry = entry_of(die);
    if (!entry && !dwarf_hasattr(die, DW_AT_prototyped))
        return;
    if (entry) {
        struct place *place = new_place(indexer, die, entry);
        place->same_address = map_put(&module->by_address, entry, place);
    }
    if (!die_flag(die, DW_AT_external))
        return;
    uint64_t key = name_key(die_symbol(die));
    const struct place *known = map_get(&module->by_name, key);
    if (!known || (entry && !known->is_definition))
        map_put(&module->by_name, key, new_place(indexer, die, entry));
}

static bool is_type(int tag)
{
    return tag == DW_TAG_base_type || tag == DW_TAG_pointer_type || tag == DW_TAG_typedef ||
           tag == DW_TAG_imported_unit;
}

/* GCC puts the code of a lambda or of a local class inside the function around it. */
static void index_children(struct indexer *indexer, Dwarf_Die *parent, unsigned depth,
                           bool is_local)
{
    for (Dwarf_Die child = {0}; depth < MAX_NESTING && die_next_child(parent, &child);) {
        int tag = dwarf_tag(&child);
        indexer->unit->has_types |= is_type(tag);
        if (tag == DW_TAG_subprogram)
            index_function(indexer, &child);
        if (tag == DW_TAG_namespace)
            index_children(indexer, &child, depth + 1, is_local);
        else if (tag == DW_TAG_subprogram
                     ? !dwarf_hasattr(&child, DW_AT_declaration)
                     : is_local && (tag == DW_TAG_lexical_block || die_is_aggregate(tag)))
            index_children(indexer, &child, depth + 1, true);
    }
}

static void index_unit(struct arena *arena, struct debug_module *module, Dwarf_Die *die)
{
    Dwarf_Off offset = dwarf_dieoffset(die);
    if (map_get(&module->units, offset))
        return;
    struct indexer indexer = {arena, module, ARENA_NEW(arena, struct unit)};
    indexer.unit->offset = offset;
    map_put(&module->units, offset, indexer.unit);
    Dwarf_Die full = elf_full_unit(die);
    index_children(&indexer, &full, 0, false);
}

static void index_all(struct arena *arena, struct debug_module *module, Dwarf *dwarf)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    uint8_t type;
    while (!module->is_complete && !dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL))
        if (type == DW_UT_compile || type == DW_UT_partial || type == DW_UT_skeleton)
            index_unit(arena, module, &die);
    module->is_complete = true;
}

static bool open_place(Dwarf *dwarf, const struct place *place, struct debug_function *function)
{
    Dwarf_Die unit;
    if (!dwarf_offdie(dwarf, place->unit->offset, &unit))
        return false;
    unit = elf_full_unit(&unit);
    function->unit_has_types = place->unit->has_types;
    return dwarf_offdie(dwarf_cu_getdwarf(unit.cu), place->offset, &function->die);
}

bool debug_find_address(struct debug_importer *importer, Dwarf *dwarf, address_t address,
                        const char *name, struct debug_function *function)
{
    struct debug_module *module = debug_module_of(importer, dwarf);
    Dwarf_Die unit;
    if (!module->is_complete && dwarf_addrdie(dwarf, address, &unit))
        index_unit(importer->maker.arena, module, &unit);
    if (!map_get(&module->by_address, address))
        index_all(importer->maker.arena, module, dwarf);

    const struct place *first = map_get(&module->by_address, address), *place = first;
    for (unsigned tried = 0; place && tried < 256; place = place->same_address, tried++)
        if (open_place(dwarf, place, function) && !strcmp(die_symbol(&function->die), name))
            return true;
    return first && open_place(dwarf, first, function);
}

bool debug_find_name(struct debug_importer *importer, Dwarf *dwarf, const char *name,
                     struct debug_function *function)
{
    struct debug_module *module = debug_module_of(importer, dwarf);
    index_all(importer->maker.arena, module, dwarf);
    const struct place *place = map_get(&module->by_name, name_key(name));
    return place && open_place(dwarf, place, function) && !strcmp(die_symbol(&function->die), name);
}
