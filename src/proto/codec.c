/* The encoding, in which every number is a varint and text ends in NUL:
 *
 *   version, model, failure, cause, count of parameters, parameters, types up to the end
 *
 * A type is named by its place in that list, where the result is the first. Version 2 adds names,
 * variants and outputs. */
#include "proto/codec.h"

#include "base/cursor.h"
#include "base/map.h"
#include "base/vector.h"
#include "proto/check.h"

enum { VERSION = 2 };
enum {
    PARAMETER_AT_RETURN = 1,
    PARAMETER_FORMAT = 2,
    PARAMETER_WHEN = 4,
    PARAMETER_SCAN = 8,
    PARAMETER_OUTPUT = 16,
    PARAMETER_MARKS = 31,
};
enum { ARRAY_UNTIL_ZERO = 1, ARRAY_VECTOR = 2, ARRAY_PATH = 4 };
enum { STRUCT_BY_REFERENCE = 1, STRUCT_COMPLEX = 2 };

struct encoder {
    struct buffer *out;
    struct map places; /* type to its place + 1 */
    VECTOR(const struct type *) types;
};

static void put(struct encoder *encoder, uint64_t number)
{
    buffer_add_varint(encoder->out, number);
}

static void put_text(struct encoder *encoder, const char *text)
{
    text = text ? text : "";
    buffer_add(encoder->out, text, strlen(text) + 1);
}

static size_t place_of(struct encoder *encoder, const struct type *type)
{
    uintptr_t place = (uintptr_t)map_get(&encoder->places, (uintptr_t)type);
    if (!place) {
        VECTOR_PUSH(&encoder->types, type);
        place = encoder->types.count;
        map_put(&encoder->places, (uintptr_t)type, (void *)place);
    }
    return place - 1;
}

static void put_constants(struct encoder *encoder, const struct type *type)
{
    put(encoder, type->constant_count);
    for (size_t at = 0; at < type->constant_count; at++) {
        const struct constant *constant = &type->constants[at];
        put_text(encoder, constant->name);
        put(encoder, constant->value);
        if (type->lens == LENS_FLAGS)
            put(encoder, constant->mask ^ constant->value);
    }
}

static void put_fields(struct encoder *encoder, const struct type *type)
{
    put(encoder, type->by_reference * STRUCT_BY_REFERENCE | type->is_complex * STRUCT_COMPLEX);
    put(encoder, type->field_count);
    for (size_t at = 0; at < type->field_count; at++) {
        const struct field *field = &type->fields[at];
        put(encoder, place_of(encoder, field->type));
        put(encoder, field->offset);
        put(encoder, field->bit_size);
        if (field->bit_size)
            put(encoder, field->bit_offset);
        put_text(encoder, field->name);
    }
    if (type->lens == LENS_LABELLED)
        put_text(encoder, type->label);
}

static void put_type(struct encoder *encoder, const struct type *type)
{
    put(encoder, type->kind);
    put(encoder, type->lens);
    put(encoder, type->size);
    put(encoder, type->alignment);
    switch (type->kind) {
    case TYPE_VOID:
        break;
    case TYPE_INTEGER:
        put(encoder, type->is_signed | type->is_character << 1);
        if (type->lens == LENS_ENUM || type->lens == LENS_FLAGS)
            put_constants(encoder, type);
        break;
    case TYPE_REAL:
        put(encoder, type->format);
        break;
    case TYPE_POINTER:
        put(encoder, place_of(encoder, type->target));
        break;
    case TYPE_ARRAY:
        put(encoder, type->length.until_zero * ARRAY_UNTIL_ZERO | type->is_vector * ARRAY_VECTOR |
                         type->is_path * ARRAY_PATH);
        put(encoder, place_of(encoder, type->target));
        put(encoder, type->length.source);
        put(encoder, type->length.value);
        break;
    case TYPE_STRUCT:
    case TYPE_VARIANT:
        put_fields(encoder, type);
        break;
    }
}

static void put_parameter(struct encoder *encoder, const struct parameter *parameter)
{
    put(encoder,
        parameter->at_return * PARAMETER_AT_RETURN | parameter->is_format * PARAMETER_FORMAT |
            (parameter->when_mask ? PARAMETER_WHEN : 0) | parameter->is_scan * PARAMETER_SCAN |
            (parameter->output_of ? PARAMETER_OUTPUT : 0));
    put(encoder, place_of(encoder, parameter->type));
    if (parameter->when_mask) {
        put(encoder, parameter->when_parameter);
        put(encoder, parameter->when_mask);
    }
    if (parameter->output_of)
        put(encoder, parameter->output_of);
    put_text(encoder, parameter->name);
}

static void put_model(struct encoder *encoder, const struct abi_model *model)
{
    put_text(encoder, model->name);
    put(encoder, model->word_size);
    put(encoder, model->alignment_64);
    put(encoder, model->long_double_size);
    put(encoder, model->long_double_alignment);
    put(encoder, model->long_double_is_x87);
}

void prototype_encode(const struct prototype *prototype, struct buffer *out)
{
    struct encoder encoder = {.out = out};
    place_of(&encoder, prototype->result);
    put(&encoder, VERSION);
    put_model(&encoder, prototype->model);
    put(&encoder, prototype->failure);
    put(&encoder, prototype->cause);
    put(&encoder, prototype->parameter_count);
    for (size_t at = 0; at < prototype->parameter_count; at++)
        put_parameter(&encoder, &prototype->parameters[at]);
    for (size_t at = 0; at < encoder.types.count; at++)
        put_type(&encoder, encoder.types.items[at]);
    map_free(&encoder.places);
    VECTOR_FREE(&encoder.types);
}

struct decoder {
    uint64_t version;
    struct cursor in;
    struct arena *arena;
    VECTOR(struct type *) types; /* all that were named so far */
};

static uint64_t get(struct decoder *decoder, uint64_t largest)
{
    uint64_t number = cursor_varint(&decoder->in);
    if (number <= largest)
        return number;
    cursor_fail(&decoder->in);
    return 0;
}

static const char *get_name(struct decoder *decoder)
{
    const char *name = cursor_text(&decoder->in);
    if (!constant_name_is_valid(name))
        cursor_fail(&decoder->in);
    return arena_string(decoder->arena, name);
}

static const char *get_optional_name(struct decoder *decoder)
{
    const char *name = decoder->version > 1 ? cursor_text(&decoder->in) : "";
    return *name ? arena_string(decoder->arena, name) : NULL;
}

/* Places are given out in order, so one that is new is the next. */
static struct type *get_place(struct decoder *decoder)
{
    size_t place = get(decoder, MIN(decoder->types.count, PROTOTYPE_MAX_TYPES));
    if (place == decoder->types.count)
        VECTOR_PUSH(&decoder->types, ARENA_NEW(decoder->arena, struct type));
    return decoder->types.items[place];
}

static void get_constants(struct decoder *decoder, struct type *type)
{
    uint64_t largest = type->size < 8 ? (UINT64_C(1) << 8 * type->size) - 1 : UINT64_MAX;
    type->constant_count = get(decoder, decoder->in.left / 3);
    struct constant *constants =
        arena_zeroed(decoder->arena, type->constant_count * sizeof *constants);
    for (size_t at = 0; at < type->constant_count && !decoder->in.failed; at++) {
        constants[at].name = get_name(decoder);
        constants[at].value = constants[at].mask = get(decoder, largest);
        if (type->lens == LENS_FLAGS)
            constants[at].mask ^= get(decoder, largest);
    }
    type->constants = constants;
}

static void get_fields(struct decoder *decoder, struct type *type)
{
    uint64_t marks = get(decoder, STRUCT_BY_REFERENCE | STRUCT_COMPLEX);
    type->by_reference = marks & STRUCT_BY_REFERENCE;
    type->is_complex = marks & STRUCT_COMPLEX;
    type->field_count = get(decoder, decoder->in.left / 3);
    struct field *fields = arena_zeroed(decoder->arena, type->field_count * sizeof *fields);
    for (size_t at = 0; at < type->field_count; at++) {
        fields[at].type = get_place(decoder);
        fields[at].offset = get(decoder, TYPE_MAX_SIZE);
        fields[at].bit_size = get(decoder, UINT8_MAX);
        if (fields[at].bit_size)
            fields[at].bit_offset = get(decoder, UINT8_MAX);
        fields[at].name = get_optional_name(decoder);
    }
    type->fields = fields;
    if (type->lens == LENS_LABELLED)
        type->label = arena_string(decoder->arena, cursor_text(&decoder->in));
}

static void get_array(struct decoder *decoder, struct type *type)
{
    uint64_t marks = get(decoder, ARRAY_UNTIL_ZERO | ARRAY_VECTOR | ARRAY_PATH);
    type->is_path = marks & ARRAY_PATH;
    type->length.until_zero = marks & ARRAY_UNTIL_ZERO;
    type->is_vector = marks & ARRAY_VECTOR;
    type->target = get_place(decoder);
    type->length.source = get(decoder, LENGTH_RESULT);
    type->length.value = get(decoder, TYPE_MAX_SIZE);
}

static void get_type(struct decoder *decoder, struct type *type)
{
    type->kind = get(decoder, TYPE_VARIANT);
    type->lens = get(decoder, LENS_LAST);
    type->size = get(decoder, TYPE_MAX_SIZE);
    type->alignment = get(decoder, TYPE_MAX_SIZE);
    switch (type->kind) {
    case TYPE_VOID:
        break;
    case TYPE_INTEGER: {
        uint64_t traits = get(decoder, 3);
        type->is_signed = traits & 1;
        type->is_character = traits & 2;
        if (type->lens == LENS_ENUM || type->lens == LENS_FLAGS)
            get_constants(decoder, type);
        break;
    }
    case TYPE_REAL:
        type->format = get(decoder, REAL_BINARY128);
        break;
    case TYPE_POINTER:
        type->target = get_place(decoder);
        break;
    case TYPE_ARRAY:
        get_array(decoder, type);
        break;
    case TYPE_STRUCT:
    case TYPE_VARIANT:
        get_fields(decoder, type);
        break;
    }
}

static void get_parameters(struct decoder *decoder, struct prototype *prototype)
{
    prototype->parameter_count = get(decoder, PROTOTYPE_MAX_PARAMETERS);
    struct parameter *parameters =
        arena_zeroed(decoder->arena, prototype->parameter_count * sizeof *parameters);
    for (size_t at = 0; at < prototype->parameter_count; at++) {
        uint64_t marks = get(decoder, PARAMETER_MARKS);
        parameters[at].is_scan = marks & PARAMETER_SCAN;
        parameters[at].at_return = marks & PARAMETER_AT_RETURN;
        parameters[at].is_format = marks & PARAMETER_FORMAT;
        parameters[at].type = get_place(decoder);
        if (marks & PARAMETER_WHEN) {
            parameters[at].when_parameter = get(decoder, PROTOTYPE_MAX_PARAMETERS - 1);
            parameters[at].when_mask = get(decoder, UINT64_MAX);
        }
        if (marks & PARAMETER_OUTPUT)
            parameters[at].output_of = get(decoder, PROTOTYPE_MAX_PARAMETERS);
        parameters[at].name = get_optional_name(decoder);
    }
    prototype->parameters = parameters;
}

static uint8_t get_one_of(struct decoder *decoder, uint8_t first, uint8_t second, uint8_t third)
{
    uint8_t number = get(decoder, UINT8_MAX);
    if (number != first && number != second && number != third)
        cursor_fail(&decoder->in);
    return number;
}

static const struct abi_model *get_model(struct decoder *decoder)
{
    struct abi_model *model = ARENA_NEW(decoder->arena, struct abi_model);
    model->name = get_name(decoder);
    model->word_size = get_one_of(decoder, 4, 8, 8);
    model->alignment_64 = get_one_of(decoder, 4, 8, 8);
    model->long_double_size = get_one_of(decoder, 12, 16, 16);
    model->long_double_alignment = get_one_of(decoder, 4, 8, 16);
    model->long_double_is_x87 = get(decoder, 1);
    if (!model->long_double_is_x87 && model->long_double_size != 16)
        cursor_fail(&decoder->in);
    return model;
}

struct error *prototype_decode(const uint8_t *bytes, size_t size, struct arena *arena,
                               const struct prototype **prototype)
{
    struct decoder decoder = {.in = cursor_over(bytes, size), .arena = arena};
    decoder.version = get(&decoder, UINT64_MAX);
    if (decoder.version > VERSION)
        return error_new("a prototype was written by a later release; use that release");

    struct prototype *decoded = ARENA_NEW(arena, struct prototype);
    decoded->result = ARENA_NEW(arena, struct type);
    VECTOR_PUSH(&decoder.types, (struct type *)decoded->result);
    decoded->model = get_model(&decoder);
    decoded->failure = get(&decoder, FAILS_ANY);
    decoded->lacks_preview = decoder.version < 2;
    decoded->cause = get(&decoder, CAUSE_RESULT);
    get_parameters(&decoder, decoded);
    for (size_t at = 0; at < decoder.types.count && !decoder.in.failed; at++)
        get_type(&decoder, decoder.types.items[at]);
    VECTOR_FREE(&decoder.types);

    const char *fault = decoder.in.failed ? "it is cut short, or a number is out of range"
                        : decoder.in.left ? "there are bytes after its end"
                                          : prototype_fault(decoded);
    if (fault)
        return error_new("a prototype is damaged: %s", fault);
    *prototype = decoded;
    return NULL;
}
