#include "decode/render_parts.h"

/* The structs that a value is in, innermost first. */
struct enclosing {
    const struct field *fields;
    const struct enclosing *outer;
};

static void render_within(const struct value *value, const struct render_limits *limits,
                          const struct enclosing *enclosing, struct buffer *out);

/* For a lens that ltrace 0.8.1 lacks, the plain number. */
static void render_classic_integer(const struct value *value, struct buffer *out)
{
    struct value number = *value;
    if (value->lens > LENS_ENUM && value->lens != LENS_SIGNAL)
        number.lens = LENS_PLAIN;
    render_integer(&number, out);
}

static void render_bytes(const struct value *value, const struct render_limits *limits,
                         struct buffer *out)
{
    bool truncated = value->truncated;
    if (value->lens == LENS_STRING && value->type->kind == TYPE_ARRAY) {
        size_t character_size = value->type->target->size;
        size_t size =
            MIN(value->size, (uint64_t)render_string_limit(limits, value->type) * character_size);
        truncated |= size < value->size;
        if (limits->verbose && character_size == 1)
            render_utf8(value->bytes, size, truncated, out);
        else
            render_string(value->bytes, size, character_size, out);
    } else if (value->lens == LENS_BITVEC ||
               ((value->lens == LENS_SIGSET || value->lens == LENS_FD_SET) && limits->classic)) {
        render_bits(value->bytes, value->size, out);
    } else if (value->type->kind == TYPE_INTEGER) {
        render_long_integer(value, out);
    } else if (value->lens == LENS_FD_SET) {
        render_descriptors(value->bytes, value->size, out);
    } else if (value->lens == LENS_SIGSET) {
        render_signal_set(value->bytes, value->size, out);
    } else {
        render_sockaddr(value->bytes, value->size, render_padding(limits), out);
    }
    if (truncated)
        buffer_add_text(out, "...");
}

void render_value_name(const struct value *value, struct buffer *out)
{
    if (value->name) {
        render_name(value->name, out);
        buffer_add_char(out, '=');
    }
}

static void render_items(const struct value *value, size_t count, const char brackets[2],
                         const struct render_limits *limits, const struct enclosing *enclosing,
                         struct buffer *out)
{
    bool truncated = value->truncated || count < value->count;
    const char *padding = brackets[0] == '(' ? "" : render_padding(limits);
    buffer_add_char(out, brackets[0]);
    if (count || truncated) {
        buffer_add_text(out, padding);
        for (size_t i = 0; i < count; i++) {
            if (i)
                buffer_add_text(out, ", ");
            if (limits->verbose)
                render_value_name(&value->items[i], out);
            render_within(&value->items[i], limits, enclosing, out);
        }
        buffer_add_text(out, truncated ? "..." : "");
        buffer_add_text(out, padding);
    }
    buffer_add_char(out, brackets[1]);
}

static void render_struct(const struct value *value, const struct render_limits *limits,
                          const struct enclosing *enclosing, struct buffer *out)
{
    bool is_time = value->lens == LENS_TIMESPEC || value->lens == LENS_TIMEVAL;
    if (is_time && !limits->classic && render_seconds(value, out))
        return;

    struct enclosing self = {value->type->fields, enclosing};
    uint32_t levels = 0;
    for (; enclosing; enclosing = enclosing->outer)
        levels += enclosing->fields == self.fields;
    bool is_labelled = value->type->lens == LENS_LABELLED;
    if (levels >= MAX(limits->array, 1)) {
        buffer_add_text(out, "...");
        return;
    }
    if (is_labelled)
        render_name(value->type->label, out);
    if (!is_labelled || !*value->type->label || value->count || value->truncated)
        render_items(value, value->count, is_labelled ? "()" : "{}", limits, &self, out);
}

static void render_within(const struct value *value, const struct render_limits *limits,
                          const struct enclosing *enclosing, struct buffer *out)
{
    switch (value->kind) {
    case VALUE_VOID:
        buffer_add_text(out, "<void>");
        break;
    case VALUE_UNKNOWN:
        buffer_add_char(out, '?');
        break;
    case VALUE_INTEGER:
        if (limits->classic)
            render_classic_integer(value, out);
        else
            render_integer(value, out);
        break;
    case VALUE_REAL:
        render_real(value, limits->classic, out);
        break;
    case VALUE_ADDRESS:
    case VALUE_UNREADABLE:
        if (value->integer) {
            buffer_add_text(out, "0x");
            buffer_add_hex(out, value->integer);
        } else {
            buffer_add_text(out, "nil");
        }
        break;
    case VALUE_BYTES:
        render_bytes(value, limits, out);
        break;
    case VALUE_ARRAY:
        render_items(value, MIN(value->count, limits->array), "[]", limits, enclosing, out);
        break;
    case VALUE_STRUCT:
        render_struct(value, limits, enclosing, out);
        break;
    case VALUE_TOO_DEEP:
        buffer_add_text(out, "...");
        break;
    case VALUE_RECURSE:
        buffer_add_text(out, "recurse");
        buffer_add_repeated(out, '^', value->integer);
        break;
    }
    if (value->label)
        render_label(value, limits, out);
}

void render_value(const struct value *value, const struct render_limits *limits, struct buffer *out)
{
    if (value->kind == VALUE_INTEGER && !limits->classic && !value->label)
        render_integer(value, out);
    else
        render_within(value, limits, NULL, out);
}
