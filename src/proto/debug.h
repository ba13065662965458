/* Prototypes from DWARF. Nothing here keeps a pointer into a Dwarf, so one may be closed between
 * two calls. */
#pragma once

#include "base/map.h"
#include "proto/build.h"

#include <elfutils/libdw.h>

/* All but `maker` starts as zeroes. */
struct debug_importer {
    struct type_maker maker;
    struct map modules;
    bool follows_inner_pointers; /* those in structs; else only strings are followed there */
};

/* `address` is 0 to search by name. NULL if the function is not described, or not well enough to
 * be sure where its arguments are. */
const struct prototype *debug_prototype(struct debug_importer *importer, Dwarf *dwarf,
                                        const char *name, address_t address);
void debug_importer_clear(struct debug_importer *importer);

/* debug_index.c */

struct debug_module {
    struct map units; /* those that have been indexed */
    struct map by_address, by_name;
    bool is_complete;
    struct map indirect; /* hashes of the name and address of each IFUNC */
    bool has_read_symbols;
    struct map types; /* kept by debug_types.c */
    bool follows_inner_pointers;
};

struct debug_function {
    Dwarf_Die die;
    bool unit_has_types;
};

struct debug_module *debug_module_of(struct debug_importer *importer, Dwarf *dwarf);

/* Whether `name` is an IFUNC, and `address` therefore that of its resolver. */
bool debug_is_indirect(struct debug_module *module, Dwarf *dwarf, const char *name,
                       address_t address);

/* Where several functions share their code, `name` chooses. */
bool debug_find_address(struct debug_importer *importer, Dwarf *dwarf, address_t address,
                        const char *name, struct debug_function *function);

/* Finds an external function, or failing that a declaration of one. */
bool debug_find_name(struct debug_importer *importer, Dwarf *dwarf, const char *name,
                     struct debug_function *function);

/* debug_die.c: all of these look through DW_AT_abstract_origin and DW_AT_specification */

bool die_flag(Dwarf_Die *die, unsigned attribute);
uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
const char *die_name(Dwarf_Die *die);   /* "" if there is none */
const char *die_symbol(Dwarf_Die *die); /* the mangled name, if there is one */

/* A type without its typedefs and qualifiers. */
struct peeled {
    Dwarf_Die die;
    int tag; /* 0 for void, -1 if the information is broken */
    bool is_const, is_wide_character;
};

struct peeled die_type(Dwarf_Die *owner);
bool die_is_aggregate(int tag);
bool die_is_field(Dwarf_Die *die);

/* Whether C++ passes this class through a hidden pointer. */
bool die_is_passed_by_reference(Dwarf_Die *die);

/* Steps through the children of `parent`; `child` starts as zeroes. */
static inline bool die_next_child(Dwarf_Die *parent, Dwarf_Die *child)
{
    return !(child->addr ? dwarf_siblingof(child, child) : dwarf_child(parent, child));
}

/* debug_types.c */

/* The type of a parameter, or the result of a function. NULL if it cannot be described. */
const struct type *debug_type_of(const struct type_maker *maker, struct debug_module *module,
                                 Dwarf_Die *owner);

/* debug_strings.c */

/* A struct that shows the text of a std::string or std::string_view. NULL for any other class. */
const struct type *debug_string_class(const struct type_maker *maker, Dwarf_Die *die);
