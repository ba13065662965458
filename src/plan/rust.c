/* Where rustc leaves a result. It has no stable convention, and debug information locates only the
 * parameters. A scalar, or a pair of them, has a register each; any other value of up to a word is
 * in one register; and the rest go through a pointer. */
#include "plan/placement.h"

struct scalars {
    struct shape_leaf items[2];
    size_t count;
};

static bool add_scalar(struct scalars *scalars, enum leaf_kind kind, uint32_t offset, uint32_t size)
{
    for (size_t i = 0; i < scalars->count; i++) {
        const struct shape_leaf *known = &scalars->items[i];
        if (offset < known->offset + known->size && known->offset < offset + size)
            return known->kind == kind && known->offset == offset && known->size == size;
    }
    if (scalars->count == COUNT_OF(scalars->items))
        return false;
    scalars->items[scalars->count++] = (struct shape_leaf){kind, offset, size};
    return true;
}

/* An enum whose tag is a niche in one variant has that variant's form, if no other has data. */
static bool is_scalar_enum(const struct type *type)
{
    size_t with_data = 0;
    bool has_niche = false;
    for (size_t i = 0; i < type->field_count; i++) {
        byte_set bytes = shape_bytes(type->fields[i].type) << type->fields[i].offset;
        with_data += bytes != 0;
        has_niche |= (bytes & byte_range(type->selector.index, type->selector.size)) != 0;
    }
    return !has_niche || with_data == 1;
}

static bool find_scalars(struct scalars *scalars, const struct type *type, uint32_t offset)
{
    if (type->kind == TYPE_ARRAY)
        return !type->size;
    if (type->kind != TYPE_STRUCT && type->kind != TYPE_VARIANT)
        return add_scalar(scalars, type->kind == TYPE_REAL ? LEAF_REAL : LEAF_INTEGER, offset,
                          type->size);
    for (size_t i = 0; i < type->field_count; i++)
        if (!find_scalars(scalars, type->fields[i].type, offset + type->fields[i].offset))
            return false;
    return type->kind == TYPE_STRUCT ||
           (is_scalar_enum(type) &&
            add_scalar(scalars, LEAF_INTEGER, offset + type->selector.index, type->selector.size));
}

struct value_place rust_place_result(const struct prototype *prototype,
                                     const struct convention *convention)
{
    const struct type *type = prototype->result;
    uint32_t word_size = prototype->model->word_size;
    struct scalars scalars = {0};
    struct value_shape shape;
    shape_of(type, &shape);
    if (word_size != sizeof(uint64_t) && type->kind != TYPE_INTEGER && type->kind != TYPE_POINTER)
        return (struct value_place){.kind = PLACE_UNKNOWN};
    if (!shape.is_aggregate)
        return convention->place_result(&shape, &(struct place_cursor){0});
    if (type->size > 2 * word_size || !find_scalars(&scalars, type, 0)) {
        shape.by_reference = true;
        return type->size <= word_size
                   ? place_in_register(BANK_WORDS, 0, word_size)
                   : convention->place_result(&shape, &(struct place_cursor){0});
    }

    struct value_place place = {.kind = PLACE_REGISTERS};
    uint32_t used[2] = {0};
    bool is_reversed = scalars.count == 2 && scalars.items[0].offset > scalars.items[1].offset;
    for (size_t i = 0; i < scalars.count; i++) {
        const struct shape_leaf *leaf = &scalars.items[i ^ is_reversed];
        enum register_bank bank = leaf->kind == LEAF_REAL ? BANK_VECTORS : BANK_WORDS;
        for (uint32_t at = 0; at < leaf->size; at += word_size)
            place.pieces[place.piece_count++] = (struct place_piece){
                bank, used[bank]++, leaf->offset + at, MIN(leaf->size, word_size)};
    }
    return place;
}
