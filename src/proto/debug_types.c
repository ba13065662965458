/* What is passed by value is described in full, since its fields decide where it is passed. What
 * lies behind a pointer is shown only if it is small and plain; else the pointer is an address. */
#include "proto/debug_types.h"
#include "base/vector.h"
#include "proto/check.h"

#include <dwarf.h>
#include <string.h>

enum {
    MAX_DEPTH = 24,
    MAX_POINTERS = 2,
    MAX_POINTERS_THROUGH_STRUCTS = 3,
    FIELDS_BEHIND_POINTER = 12,
    SIZE_BEHIND_POINTER = 256,
    FIELDS_OF_LARGE_VALUE = 32,
    FIELDS_OF_SMALL_VALUE = 512,
    MAX_IN_REGISTERS = 64, /* above this, no ABI looks at the fields */
    MAX_CONSTANTS = 4096,
    MAX_DIMENSIONS = 8,
    MAX_CONTAINERS = 3,
};

static bool is_integer_size(uint64_t size)
{
    return size && size <= 16 && !(size & (size - 1));
}

static const struct type *convert_real(const struct type_maker *maker, const char *name,
                                       uint64_t size)
{
    if (size == 4 || size == 8)
        return type_real(maker, size == 4 ? REAL_BINARY32 : REAL_BINARY64);
    if (size == 16 && strstr(name, "128"))
        return type_real(maker, REAL_BINARY128);
    return size == maker->model->long_double_size ? type_long_double(maker) : NULL;
}

static const struct type *convert_base(const struct type_maker *maker, struct peeled *type)
{
    uint64_t size = die_number(&type->die, DW_AT_byte_size, 0);
    uint64_t encoding = die_number(&type->die, DW_AT_encoding, 0);
    const char *name = die_name(&type->die);
    if (!size && !strcmp(name, "()"))
        return variant_label(maker, "");
    if (encoding == DW_ATE_float)
        return convert_real(maker, name, size);
    if (encoding == DW_ATE_complex_float) {
        const struct type *half = convert_real(maker, name, size / 2);
        return half ? type_complex(maker, half) : NULL;
    }
    bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    if (!is_integer_size(size) ||
        !(is_signed || encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char ||
          encoding == DW_ATE_boolean || encoding == DW_ATE_UTF))
        return NULL;
    bool is_character = type->is_wide_character || encoding == DW_ATE_UTF || !strcmp(name, "char");
    return type_integer(maker, size, is_signed,
                        encoding == DW_ATE_boolean ? LENS_BOOL
                        : is_character             ? LENS_CHAR
                                                   : LENS_PLAIN);
}

static const struct type *convert_enum(const struct type_maker *maker, Dwarf_Die *die)
{
    struct peeled base = die_type(die);
    Dwarf_Die *described = base.tag == DW_TAG_base_type ? &base.die : die;
    uint64_t size = die_number(die, DW_AT_byte_size, die_number(described, DW_AT_byte_size, 0));
    uint64_t encoding = die_number(described, DW_AT_encoding, DW_ATE_signed);
    if (!is_integer_size(size))
        return NULL;
    struct type *type = type_integer(
        maker, size, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char, LENS_PLAIN);
    if (size > 8)
        return type;

    VECTOR(struct constant) constants = {0};
    for (Dwarf_Die child = {0}; constants.count < MAX_CONSTANTS && die_next_child(die, &child);) {
        const char *name = die_name(&child);
        uint64_t value = die_number(&child, DW_AT_const_value, 0);
        bool has_value = value || !die_number(&child, DW_AT_const_value, 1);
        value = type_cut(type, value);
        if (dwarf_tag(&child) == DW_TAG_enumerator && has_value && constant_name_is_valid(name))
            VECTOR_PUSH(&constants,
                        (struct constant){arena_string(maker->arena, name), value, value});
    }
    type->lens = LENS_ENUM;
    type->constant_count = constants.count;
    type->constants =
        arena_copy(maker->arena, constants.items, constants.count * sizeof *constants.items);
    VECTOR_FREE(&constants);
    return type;
}

static uint64_t subrange_count(Dwarf_Die *subrange)
{
    return die_number(subrange, DW_AT_count,
                      die_number(subrange, DW_AT_upper_bound, UINT64_MAX) + 1);
}

static const struct type *convert_array(struct converter converter, Dwarf_Die *die)
{
    uint64_t counts[MAX_DIMENSIONS];
    size_t dimensions = 0;
    for (Dwarf_Die child = {0}; die_next_child(die, &child);) {
        if (dimensions == MAX_DIMENSIONS)
            return NULL;
        counts[dimensions++] = subrange_count(&child);
    }
    bool is_vector = die_flag(die, DW_AT_GNU_vector);
    struct peeled peeled = die_type(die);
    const struct type *element = convert_type(converter, &peeled);
    struct type *array = NULL;
    for (; element && dimensions; element = array) {
        bool is_text =
            element->lens == LENS_CHAR && !is_vector && converter.language != LANGUAGE_RUST;
        struct length length = {LENGTH_CONSTANT, is_text, .value = counts[--dimensions]};
        if (!type_array_fits(element, length))
            return NULL;
        array = type_array(converter.maker, element, length, is_text ? LENS_STRING : LENS_PLAIN);
    }
    if (array && is_vector) {
        array->is_vector = true;
        array->alignment = array->size;
    }
    return array;
}

/* Finds an integer that holds all the bits and lies inside the struct, which may be packed. */
static bool place_bit_field(const struct type_maker *maker, Dwarf_Die *die, uint64_t owner_size,
                            uint64_t offset, struct field *field)
{
    uint64_t bits = die_number(die, DW_AT_bit_size, 0), size = field->type->size;
    uint64_t first = die_number(die, DW_AT_data_bit_offset, 8 * offset);
    if (dwarf_hasattr(die, DW_AT_bit_offset)) /* before DWARF 5: counted from the top */
        first += 8 * die_number(die, DW_AT_byte_size, size) - bits -
                 die_number(die, DW_AT_bit_offset, 0);
    if (field->type->kind != TYPE_INTEGER || !bits || bits > 64 || first >= 8 * owner_size)
        return false;
    while (size > MIN(owner_size, 8))
        size /= 2;
    if (size != field->type->size)
        field->type = type_integer(maker, size, field->type->is_signed, LENS_PLAIN);
    offset = align_down(first / 8, size);
    if (first + bits > 8 * (offset + size))
        offset = first / 8;
    field->offset = MIN(offset, owner_size - size);
    field->bit_offset = first - 8 * (uint64_t)field->offset;
    field->bit_size = bits;
    return field->bit_offset + bits <= 8 * size;
}

static bool field_offset(Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    *offset = 0;
    if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
        return true;
    if (dwarf_getlocation(&attribute, &operations, &count) || count != 1 ||
        operations->atom != DW_OP_plus_uconst)
        return false;
    *offset = operations->number;
    return true;
}

static bool convert_field(struct converter converter, Dwarf_Die *die, uint64_t owner_size,
                          struct field *field)
{
    uint64_t offset;
    if (!*converter.fields_left || !field_offset(die, &offset) || offset > owner_size)
        return false;
    --*converter.fields_left;
    struct peeled peeled = die_type(die);
    *field = (struct field){.type = convert_type(converter, &peeled), .offset = offset};
    const char *name = die_name(die);
    bool is_position = converter.language == LANGUAGE_RUST && !strncmp(name, "__", 2);
    if (*name && !is_position)
        field->name = arena_string(converter.maker->arena, name);
    if (!field->type || field->type->kind == TYPE_VOID)
        return false;
    if (dwarf_hasattr(die, DW_AT_bit_size))
        return place_bit_field(converter.maker, die, owner_size, offset, field);
    return offset + field->type->size <= owner_size;
}

static bool is_empty(const struct type *type)
{
    return !type->size || (type->kind == TYPE_STRUCT && !type->field_count);
}

static uint32_t struct_alignment(Dwarf_Die *die, const struct type *type)
{
    uint32_t alignment = 1;
    bool is_packed = false;
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        alignment = MAX(alignment, field->type->alignment);
        is_packed |= !field->bit_size && field->offset % MAX(field->type->alignment, 1);
    }
    return die_number(die, DW_AT_alignment,
                      is_packed || type->size & (alignment - 1) ? 1 : alignment);
}

struct type *convert_fields(struct converter converter, Dwarf_Die *die)
{
    uint64_t size = die_number(die, DW_AT_byte_size, UINT64_MAX);
    VECTOR(struct field) fields = {0};
    bool is_good = size <= TYPE_MAX_SIZE && !dwarf_hasattr(die, DW_AT_declaration);
    struct type *type = type_struct(converter.maker, NULL, 0, false);
    struct open_struct self = {die->addr, type, converter.open};
    converter.open = &self;
    converter.in_union |= dwarf_tag(die) == DW_TAG_union_type;
    for (Dwarf_Die child = {0}; is_good && die_next_child(die, &child);) {
        struct field field;
        if (!die_is_field(&child))
            continue;
        is_good = convert_field(converter, &child, size, &field);
        if (is_good && !is_empty(field.type))
            VECTOR_PUSH(&fields, field);
    }
    if (is_good) {
        type->size = size;
        type->field_count = fields.count;
        type->fields =
            arena_copy(converter.maker->arena, fields.items, fields.count * sizeof *fields.items);
        type->alignment = struct_alignment(die, type);
        if (converter.language == LANGUAGE_RUST && *die_name(die) == '(') {
            type->lens = LENS_LABELLED;
            type->label = "";
        }
    }
    VECTOR_FREE(&fields);
    return is_good ? type : NULL;
}

static struct type *convert_members(struct converter converter, Dwarf_Die *die)
{
    Dwarf_Die part;
    if (converter.language == LANGUAGE_RUST && variant_find_part(die, &part))
        return (struct type *)convert_variant(converter, die, &part);
    return convert_fields(converter, die);
}

static struct type *as_bytes(const struct type_maker *maker, uint64_t size, uint32_t alignment)
{
    struct length length = {LENGTH_CONSTANT, .value = size};
    struct field field = {
        .type = type_array(maker, type_integer(maker, 1, false, LENS_HEX), length, LENS_PLAIN)};
    struct type *type = type_struct(maker, &field, 1, false);
    if (type)
        type->alignment = alignment;
    return type;
}

static const struct type *convert_value(struct converter converter, Dwarf_Die *die)
{
    uint64_t size = die_number(die, DW_AT_byte_size, UINT64_MAX);
    if (size > TYPE_MAX_SIZE || dwarf_hasattr(die, DW_AT_declaration))
        return NULL;
    enum passing passing = converter.language == LANGUAGE_CXX ? die_passing(die) : PASSED_BY_VALUE;
    bool by_reference = passing == PASSED_BY_REFERENCE;
    unsigned fields_left = by_reference ? FIELDS_BEHIND_POINTER : FIELDS_OF_SMALL_VALUE;
    converter.fields_left = &fields_left;
    struct type *type = convert_members(converter, die);
    if (by_reference && !type)
        type = as_bytes(converter.maker, size, 1);
    else if (type && !by_reference && size > MAX_IN_REGISTERS && converter.language < LANGUAGE_GO &&
             FIELDS_OF_SMALL_VALUE - fields_left > FIELDS_OF_LARGE_VALUE)
        type = as_bytes(converter.maker, size, type->alignment);
    if (type) {
        type->by_reference = by_reference;
        type->may_be_by_reference = passing == PASSED_PERHAPS_BY_REFERENCE;
    }
    return type;
}

/* What a map or a channel points to. */
static bool is_go_internal(struct converter converter, Dwarf_Die *die)
{
    return converter.language == LANGUAGE_GO && strchr(die_name(die), '<');
}

/* Void if the struct is better shown as an address. */
static const struct type *convert_target(struct converter converter, Dwarf_Die *die)
{
    unsigned fields_left = FIELDS_BEHIND_POINTER;
    converter.fields_left = &fields_left;
    bool is_plain = dwarf_tag(die) == DW_TAG_structure_type &&
                    die_number(die, DW_AT_byte_size, UINT64_MAX) <= SIZE_BEHIND_POINTER &&
                    strcmp(die_name(die), "__va_list_tag") != 0 &&
                    !is_go_internal(converter, die) &&
                    (converter.language != LANGUAGE_CXX || die_passing(die) != PASSED_BY_REFERENCE);
    const struct type *type = is_plain ? convert_members(converter, die) : NULL;
    return type && !is_empty(type) ? type : type_void(converter.maker);
}

const struct type *convert_element(struct converter converter, struct peeled *type)
{
    unsigned fields_left = FIELDS_BEHIND_POINTER;
    converter.fields_left = &fields_left;
    converter.open = NULL;
    if (type->tag > 0 && die_is_aggregate(type->tag) && converter.containers >= MAX_CONTAINERS - 1)
        fields_left = 0;
    if (converter.containers++ == MAX_CONTAINERS)
        return NULL;
    const struct type *element = convert_type(converter, type);
    return element && element->size ? element : NULL;
}

static bool may_follow(const struct converter *converter, const struct peeled *target)
{
    if (converter->module->follows_inner_pointers)
        return converter->pointers < MAX_POINTERS_THROUGH_STRUCTS;
    if (converter->pointers == MAX_POINTERS)
        return false;
    return converter->fields_left ? target->tag == DW_TAG_base_type
                                  : !converter->pointers || !die_is_aggregate(target->tag);
}

static const struct type *find_open(const struct open_struct *open, const Dwarf_Die *die)
{
    while (open && open->die_address != die->addr)
        open = open->outer;
    return open ? open->type : NULL;
}

static const struct type *convert_pointer(struct converter converter, struct peeled *pointer)
{
    const struct type_maker *maker = converter.maker;
    struct peeled peeled = die_type(&pointer->die);
    if (converter.in_union)
        return type_address(maker);
    bool follows_inner = converter.module->follows_inner_pointers;
    bool is_struct = die_is_aggregate(peeled.tag);
    const struct type *enclosing = is_struct ? find_open(converter.open, &peeled.die) : NULL;
    if (enclosing && follows_inner)
        return type_pointer(maker, enclosing);
    if (!may_follow(&converter, &peeled))
        return type_address(maker);
    converter.pointers++;
    const struct type *target = is_struct && converter.fields_left
                                    ? convert_target(converter, &peeled.die)
                                    : convert_type(converter, &peeled);
    if (target && target->lens == LENS_CHAR && peeled.is_const &&
        pointer->tag == DW_TAG_pointer_type)
        return type_string(maker, target);
    if (!target || is_empty(target) || (converter.fields_left && !follows_inner))
        return type_address(maker);
    return type_pointer(maker, target);
}

/* Enums and outermost structs, which do not depend on where they are used. */
static const struct type *convert_once(struct converter converter, struct peeled *peeled)
{
    Dwarf_Die *die = &peeled->die;
    uint64_t key =
        hash_mix(hash_mix(converter.pointers | converter.containers << 8, dwarf_dieoffset(die)),
                 (uintptr_t)die->addr);
    const struct type *type = map_get(&converter.module->types, key);
    if (type)
        return type;
    type = peeled->tag == DW_TAG_enumeration_type ? convert_enum(converter.maker, die)
                                                  : convert_container(converter, die);
    if (!type && die_is_aggregate(peeled->tag))
        type = converter.pointers ? convert_target(converter, die) : convert_value(converter, die);
    if (type)
        map_put(&converter.module->types, key, (void *)type);
    return type;
}

static const struct type *convert_inner(struct converter converter, Dwarf_Die *die)
{
    const struct type *container = convert_container(converter, die);
    return container ? container : convert_members(converter, die);
}

/* An offset, or for a method its address and an adjustment of `this`. */
static const struct type *convert_member_pointer(const struct type_maker *maker, Dwarf_Die *die)
{
    const struct type *word = type_integer(maker, maker->model->word_size, true, LENS_GUESS);
    return die_type(die).tag == DW_TAG_subroutine_type ? type_pair(maker, word, LENS_PLAIN) : word;
}

const struct type *convert_type(struct converter converter, struct peeled *type)
{
    if (converter.depth++ == MAX_DEPTH)
        return NULL;
    switch (type->tag) {
    case 0:
        return type_void(converter.maker);
    case DW_TAG_base_type:
        return convert_base(converter.maker, type);
    case DW_TAG_enumeration_type:
        return convert_once(converter, type);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return convert_pointer(converter, type);
    case DW_TAG_subroutine_type: /* a Go func is a pointer */
        return converter.language == LANGUAGE_GO ? type_address(converter.maker) : NULL;
    case DW_TAG_ptr_to_member_type:
        return convert_member_pointer(converter.maker, &type->die);
    case DW_TAG_unspecified_type:
        return strstr(die_name(&type->die), "nullptr") ? type_address(converter.maker) : NULL;
    case DW_TAG_array_type:
        return convert_array(converter, &type->die);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return converter.fields_left ? convert_inner(converter, &type->die)
                                     : convert_once(converter, type);
    default:
        return NULL;
    }
}

const struct type *debug_type_of(const struct type_maker *maker, struct debug_module *module,
                                 enum language language, Dwarf_Die *owner)
{
    struct peeled type = die_type(owner);
    return convert_type((struct converter){.maker = maker, .module = module, .language = language},
                        &type);
}
