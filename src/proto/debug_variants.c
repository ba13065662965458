#include "proto/debug_types.h"

#include <dwarf.h>

enum { MAX_CASES = 256 };

struct type *variant_new(const struct type_maker *maker, uint32_t size, struct discriminant tag,
                         size_t room)
{
    return type_copy(
        maker, &(struct type){TYPE_VARIANT, .size = size, .alignment = 1, .selector = tag,
                              .fields = arena_take(maker->arena, room * sizeof(struct field))});
}

void variant_add(struct type *variant, const struct type *type, uint64_t first, uint64_t last)
{
    struct field *fields = (struct field *)variant->fields;
    fields[variant->field_count++] = (struct field){type, .range = {first, last}};
    variant->alignment = MAX(variant->alignment, type->alignment);
}

struct type *variant_label(const struct type_maker *maker, const char *label)
{
    return type_copy(maker, &(struct type){TYPE_STRUCT, LENS_LABELLED, .alignment = 1,
                                           .label = arena_string(maker->arena, label)});
}

bool variant_find_part(Dwarf_Die *die, Dwarf_Die *part)
{
    for (*part = (Dwarf_Die){0}; die_next_child(die, part);)
        if (dwarf_tag(part) == DW_TAG_variant_part)
            return true;
    return false;
}

/* Each case has one member: a struct of the size of the whole enum. */
static struct type *convert_case(struct converter converter, Dwarf_Die *variant)
{
    Dwarf_Die member;
    if (dwarf_child(variant, &member))
        return NULL;
    struct peeled fields = die_type(&member);
    struct type *type =
        die_is_aggregate(fields.tag) ? convert_fields(converter, &fields.die) : NULL;
    if (type) {
        type->lens = LENS_LABELLED;
        type->label = arena_string(converter.maker->arena, die_name(&member));
    }
    return type;
}

static bool find_tag(Dwarf_Die *part, struct discriminant *tag)
{
    Dwarf_Die member;
    if (!die_reference(part, DW_AT_discr, &member))
        return false;
    struct peeled type = die_type(&member);
    uint64_t size = type.tag > 0 ? die_number(&type.die, DW_AT_byte_size, 0) : 0;
    uint64_t offset = die_number(&member, DW_AT_data_member_location, 0);
    *tag = (struct discriminant){SELECTOR_TAG, MIN(offset, TYPE_MAX_SIZE), size, 8 * size};
    return size && size <= sizeof(uint64_t);
}

/* The case without a value of its own takes all others, so it goes last. */
const struct type *convert_variant(struct converter converter, Dwarf_Die *die, Dwarf_Die *part)
{
    uint64_t size = die_number(die, DW_AT_byte_size, UINT64_MAX), highest = 0;
    struct discriminant tag = {0};
    bool has_tag = dwarf_hasattr(part, DW_AT_discr);
    size_t count = 0;
    for (Dwarf_Die child = {0}; count <= MAX_CASES && die_next_child(part, &child);)
        count++;
    if (size > TYPE_MAX_SIZE || count > MAX_CASES || (has_tag && !find_tag(part, &tag)))
        return NULL;

    struct type *variant = variant_new(converter.maker, size, tag, count), *other = NULL;
    for (Dwarf_Die child = {0}; count-- && die_next_child(part, &child);) {
        if (dwarf_tag(&child) != DW_TAG_variant)
            continue;
        struct type *type = convert_case(converter, &child);
        uint64_t value = die_number(&child, DW_AT_discr_value, UINT64_MAX);
        if (!type || type->size > size || (other && !dwarf_hasattr(&child, DW_AT_discr_value)))
            return NULL;
        if (dwarf_hasattr(&child, DW_AT_discr_value))
            variant_add(variant, type, value, value);
        else
            other = type;
        highest = MAX(highest, value);
    }
    if (!has_tag)
        return other;
    if (other)
        variant_add(variant, other, 0, UINT64_MAX);
    if (highest <= 1 &&
        tag.size == 1) /* in a register, only the lowest bit of such a tag is set up */
        variant->selector.bits = 1;
    variant->alignment = MAX(variant->alignment, tag.size);
    return variant;
}
