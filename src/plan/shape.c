/* A type as calling conventions see it. */
#include "plan/placement.h"

enum { MAX_VISITS = 4096 };

static void add_leaf(struct value_shape *shape, enum leaf_kind kind, uint32_t offset, uint32_t size)
{
    if (shape->leaf_count < SHAPE_MAX_LEAVES)
        shape->leaves[shape->leaf_count++] = (struct shape_leaf){kind, offset, size};
}

static uint32_t field_start(const struct field *field)
{
    return field->offset + field->bit_offset / 8;
}

static uint32_t bit_field_size(const struct field *field)
{
    return (field->bit_offset % 8 + field->bit_size + 7) / 8;
}

/* A variant that some other value selects stands for an argument of the size of a word. */
static bool has_members(const struct type *type)
{
    return type->kind == TYPE_STRUCT ||
           (type->kind == TYPE_VARIANT && type->selector.source == SELECTOR_TAG);
}

/* Unions of unions have more leaves than bytes, so the visits are counted. */
static void flatten(struct value_shape *shape, const struct type *type, uint32_t offset,
                    uint32_t *visits)
{
    if (!type->size || offset >= shape->size || ++*visits > MAX_VISITS)
        return;
    if (has_members(type)) {
        if (type->kind == TYPE_VARIANT)
            add_leaf(shape, LEAF_INTEGER, offset + type->selector.index, type->selector.size);
        for (const struct field *field = type->fields; field < type->fields + type->field_count;
             field++) {
            if (field->bit_size)
                add_leaf(shape, LEAF_INTEGER, offset + field_start(field), bit_field_size(field));
            else
                flatten(shape, field->type, offset + field->offset, visits);
        }
    } else if (type->kind == TYPE_ARRAY && !type->is_vector) {
        for (uint32_t at = 0; type->target->size && at < MIN(type->size, shape->size);
             at += type->target->size)
            flatten(shape, type->target, offset + at, visits);
    } else {
        enum leaf_kind kind = type->kind == TYPE_ARRAY ? LEAF_VECTOR : LEAF_INTEGER;
        if (type->kind == TYPE_REAL)
            kind = type->format == REAL_X87 ? LEAF_X87 : LEAF_REAL;
        shape->is_packed |= offset % MAX(type->alignment, 1) != 0;
        add_leaf(shape, kind, offset, type->size);
    }
}

struct value_shape *shape_of(const struct type *type, struct value_shape *shape)
{
    shape->size = type->size;
    shape->alignment = MAX(type->alignment, 1);
    shape->is_aggregate = has_members(type) || (type->kind == TYPE_ARRAY && !type->is_vector);
    shape->is_complex = type->is_complex;
    shape->by_reference = type->by_reference;
    shape->is_packed = false;
    shape->leaf_count = 0;
    if (type->size <= SHAPE_MAX_FLAT_SIZE)
        flatten(shape, type, 0, &(uint32_t){0});
    return shape;
}

byte_set shape_bytes(const struct type *type)
{
    struct value_shape shape;
    shape_of(type, &shape);
    if (type->size > SHAPE_MAX_FLAT_SIZE || shape.leaf_count == SHAPE_MAX_LEAVES)
        return byte_range(0, type->size);
    byte_set bytes = 0;
    for (const struct shape_leaf *leaf = shape.leaves; leaf < shape.leaves + shape.leaf_count;
         leaf++)
        bytes |= byte_range(leaf->offset, leaf->size);
    return bytes;
}

const struct type *shape_without(const struct type *type, byte_set missing, struct arena *arena)
{
    static const struct type unknown = {.kind = TYPE_VOID, .alignment = 1};
    static const struct type hidden = {.kind = TYPE_VOID, .lens = LENS_HIDE, .alignment = 1};
    if (!(missing & byte_range(0, type->size)))
        return type;
    if (type->lens == LENS_HIDE)
        return &hidden;
    if (!has_members(type) || type->lens == LENS_BITVEC ||
        (type->kind == TYPE_VARIANT &&
         missing & byte_range(type->selector.index, type->selector.size)))
        return &unknown;

    struct type *copy = arena_copy(arena, type, sizeof *type);
    struct field *fields = arena_copy(arena, type->fields, type->field_count * sizeof *fields);
    for (struct field *field = fields; field < fields + type->field_count; field++) {
        if (!field->bit_size && field->offset < PLACE_MAX_SIZE)
            field->type = shape_without(field->type, missing >> field->offset, arena);
        else if (missing & byte_range(field_start(field), bit_field_size(field)))
            field->type = field->type->lens == LENS_HIDE ? &hidden : &unknown;
    }
    copy->fields = fields;
    return copy;
}
