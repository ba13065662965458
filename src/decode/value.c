#include "decode/value.h"

#include "base/cursor.h"
#include "capture/payload.h"
#include "decode/real.h"

enum { INTEGER_MAX_SIZE = 16, MAX_OPEN_CASES = 4 * PAYLOAD_MAX_DEPTH };

struct reader {
    struct cursor cursor;
    struct arena *arena;
    const struct abi_model *model;
    size_t items_left;
    unsigned depth, cases;
};

struct head {
    enum payload_tag tag;
    uint64_t number;
};

/* A payload that has ended, or has been found damaged, gives only unknown items. */
static inline struct head read_head(struct cursor *cursor)
{
    size_t width = cursor->left ? cursor->at[0] & 15 : 0;
    if (UNLIKELY(width > sizeof(uint64_t) || width >= cursor->left)) {
        cursor_fail(cursor);
        return (struct head){PAYLOAD_UNKNOWN, 0};
    }
    struct head head = {cursor->at[0] >> 4, 0};
    if (LIKELY(cursor->left > sizeof head.number && width)) {
        memcpy(&head.number, cursor->at + 1, sizeof head.number);
        head.number &= UINT64_MAX >> (64 - 8 * width);
    } else {
        for (size_t i = width; i; i--)
            head.number = head.number << 8 | cursor->at[i];
    }
    cursor->at += 1 + width;
    cursor->left -= 1 + width;
    return head;
}

static bool reaches_inward(enum lens lens)
{
    return lens >= LENS_HEX && lens <= LENS_BITVEC;
}

/* `char` is the only spelling of a byte in ltrace's files, so hex(array(char, 4)) must reach it. */
static enum lens lens_in_force(const struct type *type, enum lens outer)
{
    return reaches_inward(outer) && (type->lens == LENS_PLAIN || type->lens == LENS_CHAR)
               ? outer
               : type->lens;
}

static inline void read_value(struct reader *reader, struct head head, const struct type *type,
                              enum lens outer, struct value *value);

static inline bool read_integer(struct head head, struct value *value)
{
    const struct type *type = value->type;
    if (type->kind != TYPE_INTEGER || !type->size)
        return false;
    unsigned spare = 64 - 8 * MIN(type->size, sizeof(uint64_t));
    uint64_t bits = (head.tag == PAYLOAD_NEGATIVE ? ~head.number : head.number) << spare;
    value->kind = VALUE_INTEGER;
    value->integer = type->is_signed ? (uint64_t)((int64_t)bits >> spare) : bits >> spare;
    return true;
}

__attribute__((noinline)) static bool read_real(struct reader *reader, const uint8_t *bytes,
                                                size_t size, struct value *value)
{
    long double real;
    if (!real_decode(bytes, size, &real))
        return false;
    enum real_format format = value->type->format;
    value->kind = VALUE_REAL;
    value->real = format == REAL_BINARY32 ? (float)real : (double)real;
    value->exact = format == REAL_BINARY32 || format == REAL_BINARY64
                       ? NULL
                       : arena_copy(reader->arena, &real, sizeof real);
    return true;
}

static bool holds_bytes(const struct value *value, size_t size)
{
    const struct type *type = value->type;
    if (value->lens == LENS_BITVEC)
        return true;
    if (type->kind == TYPE_INTEGER)
        return size == type->size && size == INTEGER_MAX_SIZE;
    return type->kind == TYPE_ARRAY && type->target->size &&
           (type->lens == LENS_STRING || type->lens == LENS_SOCKADDR || type->lens == LENS_SIGSET ||
            type->lens == LENS_FD_SET);
}

static bool read_bytes(struct reader *reader, struct head head, struct value *value)
{
    const uint8_t *bytes = cursor_take(&reader->cursor, head.number);
    if (!bytes)
        return false;
    bool is_cut = head.tag == PAYLOAD_BYTES_CUT;
    enum type_kind kind = value->type->kind;
    if (is_cut && (kind == TYPE_INTEGER || kind == TYPE_REAL))
        return true; /* a part of a number says nothing */
    if (kind == TYPE_REAL && value->lens != LENS_BITVEC)
        return read_real(reader, bytes, head.number, value);
    if (!holds_bytes(value, head.number))
        return false;
    value->kind = VALUE_BYTES;
    value->truncated = is_cut;
    value->bytes = bytes;
    value->size = head.number;
    return true;
}

__attribute__((noinline)) static bool read_list(struct reader *reader, struct head head,
                                                struct value *value)
{
    const struct type *type = value->type;
    bool is_struct = type->kind == TYPE_STRUCT;
    if ((!is_struct && type->kind != TYPE_ARRAY) || reader->depth >= PAYLOAD_MAX_DEPTH ||
        head.number > MIN(reader->items_left, reader->cursor.left))
        return false;
    reader->items_left -= head.number;

    struct value *items = arena_take(reader->arena, head.number * sizeof *items);
    size_t count = 0;
    reader->depth++;
    for (size_t i = 0; count < head.number && (!is_struct || i < type->field_count); i++) {
        const struct type *member = is_struct ? type->fields[i].type : type->target;
        if (is_struct && member->lens == LENS_HIDE)
            continue;
        read_value(reader, read_head(&reader->cursor), member, value->lens, &items[count]);
        items[count++].name = is_struct ? type->fields[i].name : NULL;
    }
    reader->depth--;
    if (count < head.number)
        return false;
    if (type->lens == LENS_INNER && count == 1) {
        *value = items[0];
        value->name = NULL;
        return true;
    }

    value->kind = is_struct ? VALUE_STRUCT : VALUE_ARRAY;
    value->truncated = head.tag == PAYLOAD_LIST_CUT;
    value->items = items;
    value->count = count;
    return true;
}

/* A pointer that was followed has no item of its own. */
static inline void follow_pointers(struct value *value)
{
    for (int i = 0; i < TYPE_MAX_DEPTH && value->type->kind == TYPE_POINTER; i++) {
        value->type = value->type->target;
        value->lens = lens_in_force(value->type, value->lens);
    }
}

__attribute__((noinline)) static bool read_case(struct reader *reader, struct head head,
                                                struct value *value)
{
    const struct type *type = value->type;
    if (type->kind != TYPE_VARIANT || head.number >= type->field_count ||
        reader->cases >= MAX_OPEN_CASES)
        return false;
    reader->cases++;
    read_value(reader, read_head(&reader->cursor), type->fields[head.number].type, value->lens,
               value);
    reader->cases--;
    return true;
}

/* Of several, the last counts. */
__attribute__((noinline)) static bool read_labelled(struct reader *reader, struct head head,
                                                    struct value *value)
{
    const uint8_t *bytes = NULL;
    struct head label = head;
    for (; head.tag == PAYLOAD_NAME || head.tag == PAYLOAD_SYMBOL;
         head = read_head(&reader->cursor)) {
        label = head;
        bytes = cursor_take(&reader->cursor, head.number);
    }
    read_value(reader, head, value->type, value->lens, value);
    bool fits =
        value->kind == VALUE_ADDRESS ||
        (value->kind == VALUE_INTEGER && (label.tag == PAYLOAD_NAME || value->lens == LENS_GUESS));
    if (fits && label.number && label.number <= UINT16_MAX) {
        value->label = bytes;
        value->label_size = (uint16_t)label.number;
    }
    return true;
}

static bool read_content(struct reader *reader, struct head head, struct value *value)
{
    switch (head.tag) {
    case PAYLOAD_UNKNOWN:
        return true;
    case PAYLOAD_NUMBER:
    case PAYLOAD_NEGATIVE:
        follow_pointers(value);
        return read_integer(head, value);
    case PAYLOAD_BYTES:
    case PAYLOAD_BYTES_CUT:
        follow_pointers(value);
        return read_bytes(reader, head, value);
    case PAYLOAD_LIST:
    case PAYLOAD_LIST_CUT:
        follow_pointers(value);
        return read_list(reader, head, value);
    case PAYLOAD_CASE:
        follow_pointers(value);
        return read_case(reader, head, value);
    case PAYLOAD_NAME:
    case PAYLOAD_SYMBOL:
        return read_labelled(reader, head, value);
    case PAYLOAD_ABSENT:
        value->kind = VALUE_VOID;
        return true;
    case PAYLOAD_TOO_DEEP:
        value->kind = VALUE_TOO_DEEP;
        return true;
    case PAYLOAD_RECURSE:
        if (head.number >= reader->depth)
            return false;
        value->kind = VALUE_RECURSE;
        value->integer = head.number;
        return true;
    default:
        return false;
    }
}

static inline void read_value(struct reader *reader, struct head head, const struct type *type,
                              enum lens outer, struct value *value)
{
    *value = (struct value){VALUE_UNKNOWN, .lens = lens_in_force(type, outer), .type = type};
    if (head.tag == PAYLOAD_NUMBER && read_integer(head, value))
        return;
    if (head.tag == PAYLOAD_ADDRESS || head.tag == PAYLOAD_UNREADABLE) {
        value->kind = head.tag == PAYLOAD_ADDRESS ? VALUE_ADDRESS : VALUE_UNREADABLE;
        value->integer = head.number;
    } else if (UNLIKELY(!read_content(reader, head, value))) {
        cursor_fail(&reader->cursor);
    }
}

static const struct type void_type = {.kind = TYPE_VOID, .alignment = 1};

static const struct type *string_type(size_t character_size)
{
    static const struct type characters[] = {
        {TYPE_INTEGER, LENS_CHAR, .size = 1, .alignment = 1},
        {TYPE_INTEGER, LENS_CHAR, .size = 4, .alignment = 4},
    };
    static const struct type strings[] = {
        {TYPE_ARRAY, LENS_STRING, .alignment = 1, .target = &characters[0]},
        {TYPE_ARRAY, LENS_STRING, .alignment = 4, .target = &characters[1]},
    };
    return &strings[character_size > 1];
}

/* NULL if `code` stands for no conversion. */
static const struct type *conversion_type(struct reader *reader, uint64_t code)
{
    static const enum lens lenses[STYLE_REAL + 1] = {
        [STYLE_HEX] = LENS_HEX,
        [STYLE_OCT] = LENS_OCT,
        [STYLE_BIN] = LENS_BIN,
        [STYLE_CHAR] = LENS_CHAR,
    };
    uint64_t style = code >> PAYLOAD_STYLE_SHIFT;
    uint32_t size = 1U << (code & ((1 << PAYLOAD_STYLE_SHIFT) - 1));
    if (style > STYLE_REAL || size > (style == STYLE_REAL ? 16 : 8))
        return NULL;
    if (style == STYLE_STRING)
        return string_type(size);

    struct type *type = arena_take(reader->arena, sizeof *type);
    *type = void_type;
    type->kind = TYPE_INTEGER;
    type->lens = lenses[style];
    type->size = type->alignment = size;
    type->is_signed = style == STYLE_SIGNED;
    if (style == STYLE_ADDRESS) {
        type->kind = TYPE_POINTER;
        type->target = &void_type;
    } else if (style == STYLE_REAL) {
        type->kind = TYPE_REAL;
        type->format = size == sizeof(float)               ? REAL_BINARY32
                       : size <= sizeof(double)            ? REAL_BINARY64
                       : reader->model->long_double_is_x87 ? REAL_X87
                                                           : REAL_BINARY128;
    }
    return type;
}

/* Fills at most head.number + 1 values, and returns how many. */
__attribute__((noinline)) static size_t read_format(struct reader *reader, struct head head,
                                                    const struct type *string, struct value *values)
{
    size_t count = 0;
    read_value(reader, read_head(&reader->cursor), string, LENS_PLAIN, &values[count++]);
    while (count < head.number) {
        struct head conversion = read_head(&reader->cursor);
        const struct type *type = conversion.tag == PAYLOAD_CONVERSION
                                      ? conversion_type(reader, conversion.number)
                                      : NULL;
        if (!type)
            cursor_fail(&reader->cursor);
        read_value(reader, read_head(&reader->cursor), type ? type : &void_type, LENS_PLAIN,
                   &values[count++]);
    }
    if (head.tag == PAYLOAD_LIST_CUT)
        values[count++] = (struct value){VALUE_TOO_DEEP, .type = &void_type};
    return count;
}

static bool starts_format(struct head head)
{
    return (head.tag == PAYLOAD_LIST || head.tag == PAYLOAD_LIST_CUT) && head.number >= 1 &&
           head.number <= 1 + PAYLOAD_MAX_CONVERSIONS;
}

struct collector {
    struct value *values;
    size_t count, capacity;
};

static inline void read_parameter(struct reader *reader, const struct parameter *parameter,
                                  struct collector *list)
{
    if (!list->values)
        list->values = arena_take(reader->arena, list->capacity * sizeof *list->values);
    struct head head = read_head(&reader->cursor);
    size_t first = list->count;
    if (UNLIKELY(parameter->is_format) && starts_format(head)) {
        list->capacity += head.number;
        list->values = memcpy(arena_take(reader->arena, list->capacity * sizeof *list->values),
                              list->values, first * sizeof *list->values);
        list->count += read_format(reader, head, parameter->type->target, list->values + first);
    } else {
        read_value(reader, head, parameter->type, LENS_PLAIN, &list->values[first]);
        list->count += list->values[first].kind != VALUE_VOID;
    }
    list->values[first].name = parameter->name;
}

enum parameter_group { GROUP_EARLY, GROUP_POSTPONED, GROUP_OUTPUTS };

/* With `preview`, that follows along, and gives what was read at the entry. */
static struct value_list read_parameters(struct reader *reader, const struct prototype *prototype,
                                         enum parameter_group group, struct reader *preview)
{
    struct collector list = {.capacity = prototype->parameter_count};
    struct collector passed = {.capacity = prototype->parameter_count};
    for (size_t i = 0; i < prototype->parameter_count; i++) {
        const struct parameter *parameter = &prototype->parameters[i];
        if ((parameter->output_of ? GROUP_OUTPUTS : parameter->at_return) != group ||
            parameter->type->lens == LENS_HIDE)
            continue;
        bool is_early = preview && parameter_is_read_early(prototype, parameter);
        if (preview && !is_early)
            read_parameter(preview, parameter, &passed);
        read_parameter(is_early ? preview : reader, parameter, &list);
    }
    return (struct value_list){list.values, list.count};
}

/* In place: copying a struct that was just built stalls the processor for as long as a value takes.
 */
static inline void reader_init(struct reader *reader, const struct prototype *prototype,
                               const uint8_t *payload, size_t size, struct arena *arena)
{
    reader->cursor.at = payload;
    reader->cursor.left = size;
    reader->cursor.failed = false;
    reader->arena = arena;
    reader->model = prototype->model;
    reader->items_left = PAYLOAD_MAX_ITEMS;
    reader->depth = reader->cases = 0;
}

struct value_list values_at_entry(const struct prototype *prototype, const uint8_t *payload,
                                  size_t size, struct arena *arena)
{
    struct reader reader;
    reader_init(&reader, prototype, payload, size, arena);
    return read_parameters(&reader, prototype, GROUP_EARLY, NULL);
}

static void start_preview(struct reader *reader, const struct prototype *prototype,
                          const uint8_t *payload, size_t size, struct arena *arena)
{
    reader_init(reader, prototype, payload, size, arena);
    read_parameters(reader, prototype, GROUP_EARLY, NULL);
}

struct value_list values_in_preview(const struct prototype *prototype, const uint8_t *payload,
                                    size_t size, struct arena *arena)
{
    struct reader reader;
    if (prototype->lacks_preview || !size)
        return (struct value_list){0};
    start_preview(&reader, prototype, payload, size, arena);
    return read_parameters(&reader, prototype, GROUP_POSTPONED, NULL);
}

static bool needs_preview(const struct prototype *prototype)
{
    for (size_t i = 0; i < prototype->parameter_count; i++)
        if (prototype->parameters[i].at_return &&
            parameter_is_read_early(prototype, &prototype->parameters[i]))
            return true;
    return false;
}

/* A failed system call has a negated error number, whatever the type of its result. */
static inline void read_result(struct reader *reader, const struct prototype *prototype,
                               struct value *result)
{
    static const struct type raw = {TYPE_INTEGER, .size = 8, .alignment = 8, .is_signed = true};
    struct head head = read_head(&reader->cursor);
    bool is_raw = prototype->failure == FAILS_KERNEL && head.tag == PAYLOAD_NEGATIVE &&
                  head.number < PAYLOAD_KERNEL_ERRORS;
    read_value(reader, head, is_raw ? &raw : prototype->result, LENS_PLAIN, result);
}

struct value_list values_at_return(const struct prototype *prototype,
                                   const struct payloads *payloads, struct arena *arena,
                                   struct value *result, struct value_list *outputs)
{
    struct reader reader, preview;
    reader_init(&reader, prototype, payloads->returned, payloads->returned_size, arena);
    const struct type *type = prototype->result;
    if (type->kind == TYPE_VOID || type->lens == LENS_HIDE)
        *result = (struct value){VALUE_VOID, .type = type};
    else
        read_result(&reader, prototype, result);
    if (!prototype_postpones(prototype))
        return (struct value_list){0};
    bool has_preview = needs_preview(prototype);
    if (has_preview)
        start_preview(&preview, prototype, payloads->entry, payloads->entry_size, arena);
    struct value_list late =
        read_parameters(&reader, prototype, GROUP_POSTPONED, has_preview ? &preview : NULL);
    if (outputs)
        *outputs = read_parameters(&reader, prototype, GROUP_OUTPUTS, NULL);
    return late;
}
