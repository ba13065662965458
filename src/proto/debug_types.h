/* What the files that turn DWARF's types into ours share. */
#pragma once

#include "proto/debug.h"

/* A struct whose fields are being converted. */
struct open_struct {
    const void *die_address;
    const struct type *type;
    const struct open_struct *outer;
};

struct converter {
    const struct type_maker *maker;
    struct debug_module *module;
    enum language language;
    unsigned depth, pointers, containers;
    unsigned *fields_left; /* NULL outside a struct */
    const struct open_struct *open;
    bool in_union;
};

/* debug_types.c. All give NULL for what cannot be described. */

const struct type *convert_type(struct converter converter, struct peeled *type);
struct type *convert_fields(struct converter converter, Dwarf_Die *die);

/* What a container holds; NULL also if that is not worth showing. */
const struct type *convert_element(struct converter converter, struct peeled *type);

/* debug_containers.c */

/* A string, a sequence, an optional or a smart pointer, shown by its contents. NULL for any other
 * class. */
const struct type *convert_container(struct converter converter, Dwarf_Die *die);

/* debug_variants.c */

/* Adds to a variant, whose fields have room for it. */
void variant_add(struct type *variant, const struct type *type, uint64_t first, uint64_t last);
struct type *variant_new(const struct type_maker *maker, uint32_t size, struct discriminant tag,
                         size_t room);

/* A struct without fields. */
struct type *variant_label(const struct type_maker *maker, const char *label);

/* A Rust enum with data, if `die` is one. */
bool variant_find_part(Dwarf_Die *die, Dwarf_Die *part);
const struct type *convert_variant(struct converter converter, Dwarf_Die *die, Dwarf_Die *part);
