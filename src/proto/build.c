#include "proto/build.h"

struct made_type {
    struct type type;
    const struct type_maker *declared_by; /* until it is defined */
    struct made_type *next_copy;          /* a ring of the types that wait for one definition */
};

static struct made_type *made(const struct type *type)
{
    return CONTAINER_OF(type, struct made_type, type);
}

struct type *type_copy(const struct type_maker *maker, const struct type *type)
{
    struct made_type *copy = arena_take(maker->arena, sizeof *copy);
    *copy = (struct made_type){.type = *type};
    return &copy->type;
}

static struct type *scalar(const struct type_maker *maker, enum type_kind kind, uint32_t size)
{
    uint32_t alignment = size == 8 ? maker->model->alignment_64 : MAX(size, 1);
    return type_copy(maker, &(struct type){.kind = kind, .size = size, .alignment = alignment});
}

struct type *type_void(const struct type_maker *maker)
{
    return scalar(maker, TYPE_VOID, 0);
}

struct type *type_integer(const struct type_maker *maker, uint32_t size, bool is_signed,
                          enum lens lens)
{
    struct type *type = scalar(maker, TYPE_INTEGER, size);
    type->is_signed = is_signed;
    type->lens = lens;
    return type;
}

struct type *type_char(const struct type_maker *maker)
{
    return type_integer(maker, 1, true, LENS_CHAR);
}

struct type *type_real(const struct type_maker *maker, enum real_format format)
{
    uint32_t size = format == REAL_BINARY32 ? 4 : format == REAL_BINARY64 ? 8 : 16;
    struct type *type = scalar(maker, TYPE_REAL, size);
    type->format = format;
    if (format == REAL_X87) {
        type->size = maker->model->long_double_size;
        type->alignment = maker->model->long_double_alignment;
    }
    return type;
}

struct type *type_long_double(const struct type_maker *maker)
{
    return type_real(maker, maker->model->long_double_is_x87 ? REAL_X87 : REAL_BINARY128);
}

struct type *type_pair(const struct type_maker *maker, const struct type *half, enum lens lens)
{
    struct field fields[] = {{.type = half}, {.type = half}};
    struct type *type = type_struct(maker, fields, COUNT_OF(fields), false);
    if (type)
        type->lens = lens;
    return type;
}

struct type *type_complex(const struct type_maker *maker, const struct type *real)
{
    struct type *type = type_pair(maker, real, LENS_PLAIN);
    if (type)
        type->is_complex = true;
    return type;
}

struct type *type_pointer(const struct type_maker *maker, const struct type *target)
{
    struct type *type = scalar(maker, TYPE_POINTER, maker->model->word_size);
    type->target = target;
    return type;
}

struct type *type_address(const struct type_maker *maker)
{
    return type_pointer(maker, type_void(maker));
}

bool type_array_fits(const struct type *element, struct length length)
{
    return element->size &&
           (length.source != LENGTH_CONSTANT || length.value <= TYPE_MAX_SIZE / element->size);
}

struct type *type_array(const struct type_maker *maker, const struct type *element,
                        struct length length, enum lens lens)
{
    uint32_t size = length.source == LENGTH_CONSTANT ? length.value * element->size : 0;
    return type_copy(maker, &(struct type){.kind = TYPE_ARRAY,
                                           .lens = lens,
                                           .size = size,
                                           .alignment = element->alignment,
                                           .target = element,
                                           .length = length});
}

struct type *type_string(const struct type_maker *maker, const struct type *character)
{
    struct length length = {.until_zero = true};
    return type_pointer(maker, type_array(maker, character, length, LENS_STRING));
}

struct type *type_struct(const struct type_maker *maker, const struct field *fields, size_t count,
                         bool is_union)
{
    struct field *placed = arena_copy(maker->arena, fields, count * sizeof *fields);
    uint64_t size = 0;
    uint32_t alignment = 1;
    for (struct field *field = placed; field < placed + count; field++) {
        field->offset = is_union ? 0 : align_up(size, field->type->alignment);
        size = MAX(size, (uint64_t)field->offset + field->type->size);
        alignment = MAX(alignment, field->type->alignment);
        if (size > TYPE_MAX_SIZE)
            return NULL;
    }
    return type_copy(maker, &(struct type){.kind = TYPE_STRUCT,
                                           .size = align_up(size, alignment),
                                           .alignment = alignment,
                                           .fields = placed,
                                           .field_count = count});
}

struct type *type_declare(const struct type_maker *maker)
{
    struct made_type *declared = made(type_void(maker));
    declared->declared_by = maker;
    declared->next_copy = declared;
    return &declared->type;
}

bool type_is_only_declared(const struct type *type)
{
    return made(type)->declared_by;
}

bool type_is_declared_by(const struct type *type, const struct type_maker *maker)
{
    return made(type)->declared_by == maker;
}

void type_define(const struct type *declared, const struct type *definition)
{
    for (struct made_type *copy = made(declared); copy->declared_by; copy = copy->next_copy) {
        enum lens lens = copy->type.lens;
        copy->type = *definition;
        if (lens != LENS_PLAIN)
            copy->type.lens = lens;
        copy->declared_by = NULL;
    }
}

struct type *type_with_lens(const struct type_maker *maker, const struct type *type, enum lens lens)
{
    struct made_type *original = made(type), *copy = made(type_copy(maker, type));
    copy->type.lens = lens;
    copy->type.constants = NULL;
    copy->type.constant_count = 0;
    if (original->declared_by) {
        copy->declared_by = original->declared_by;
        copy->next_copy = original->next_copy;
        original->next_copy = copy;
    }
    return &copy->type;
}
