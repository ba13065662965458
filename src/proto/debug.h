/* Prototypes from DWARF. Nothing here keeps a pointer into a Dwarf, so one may be closed between
 * two calls. */
#pragma once

#include "base/map.h"
#include "proto/build.h"
#include "proto/compiled.h"

#include <elfutils/libdw.h>

/* All but `maker` starts as zeroes. */
struct debug_importer {
    struct type_maker maker;
    struct map modules;
    bool follows_inner_pointers; /* those in structs; else only strings are followed there */
};

/* `address` is 0 to search by name. NULL if the function is not described. */
const struct prototype *debug_prototype(struct debug_importer *importer, Dwarf *dwarf,
                                        const char *name, address_t address);
void debug_importer_clear(struct debug_importer *importer);

/* debug_index.c */

struct debug_module {
    struct map units; /* those that have been indexed */
    struct map by_address, by_name;
    bool is_complete;
    struct map indirect; /* hashes of the name and address of each IFUNC */
    struct map globals;  /* the addresses of functions that have a global or weak symbol */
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

enum language die_language(Dwarf_Die *die);

/* Finds a member by its name, also in bases and in other members, and adds up its offset. */
bool die_find_member(Dwarf_Die *class, const char *name, Dwarf_Die *member, uint64_t *offset);

/* How C++ passes a class. Only GCC leaves it open, where a constructor with further parameters is a
 * copy constructor if they have default values. */
enum passing { PASSED_BY_VALUE, PASSED_PERHAPS_BY_REFERENCE, PASSED_BY_REFERENCE };
enum passing die_passing(Dwarf_Die *die);

/* Steps through the children of `parent`; `child` starts as zeroes. */
static inline bool die_next_child(Dwarf_Die *parent, Dwarf_Die *child)
{
    return !(child->addr ? dwarf_siblingof(child, child) : dwarf_child(parent, child));
}

/* debug_location.c */

/* `size` is that of the parameter's type. */
void debug_read_location(Dwarf_Die *parameter, address_t entry, uint32_t size,
                         struct parameter_location *location);
struct location_piece debug_frame_base(Dwarf_Die *function);

/* debug_mangled.c */

/* A bit for each parameter that the function's mangled name has and its entry lacks. */
uint64_t debug_omitted_parameters(Dwarf_Die *function);

/* debug_types.c */

/* The type of a parameter, or the result of a function. NULL if it cannot be described. */
const struct type *debug_type_of(const struct type_maker *maker, struct debug_module *module,
                                 enum language language, Dwarf_Die *owner);
