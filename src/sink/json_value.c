#include "sink/json_value.h"

#include "sink/words.h"

#include <math.h>

enum { REPLACEMENT = 0xfffd, NOT_A_CHARACTER = 0x110000 };

static bool is_character(uint32_t code)
{
    return code < NOT_A_CHARACTER && (code < 0xd800 || code > 0xdfff);
}

/* Takes one character of `unit`-byte elements, or one element that is none. */
static uint32_t next_character(const uint8_t **at, const uint8_t *end, size_t unit)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = *at;
    uint64_t code = 0;
    if (unit > 1) {
        *at += MIN(unit, (size_t)(end - bytes));
        memcpy(&code, bytes, MIN((size_t)(*at - bytes), sizeof code));
        return MIN(code, NOT_A_CHARACTER);
    }
    (*at)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    size_t size = __builtin_clz(~((uint32_t)bytes[0] << 24));
    if (size < 2 || size > 4 || size > (size_t)(end - bytes))
        return NOT_A_CHARACTER;
    code = bytes[0] & (0x7f >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return NOT_A_CHARACTER;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < smallest[size] || !is_character(code))
        return NOT_A_CHARACTER;
    *at = bytes + size;
    return code;
}

static bool is_text(const uint8_t *bytes, size_t size, size_t unit)
{
    for (const uint8_t *at = bytes; size && at < bytes + size;)
        if (!is_character(next_character(&at, bytes + size, unit)))
            return false;
    return true;
}

static void add_hex_byte(struct buffer *out, uint8_t byte)
{
    buffer_add_hex(out, byte >> 4);
    buffer_add_hex(out, byte & 15);
}

static void add_character(struct buffer *out, uint32_t code)
{
    if (LIKELY(code >= ' ' && code <= '~')) {
        if (code == '"' || code == '\\')
            buffer_add_char(out, '\\');
        buffer_add_char(out, (char)code);
    } else if (code == '\n' || code == '\t') {
        buffer_add_text(out, code == '\n' ? "\\n" : "\\t");
    } else if (code < 0xa0 || (code >= 0x2028 && code <= 0x202e)) { /* controls, of any kind */
        buffer_add_text(out, "\\u");
        add_hex_byte(out, code >> 8);
        add_hex_byte(out, code);
    } else {
        int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
        buffer_add_char(out, (char)(0xff80U >> more | code >> (6 * more)));
        while (more--)
            buffer_add_char(out, (char)(0x80 | (code >> (6 * more) & 0x3f)));
    }
}

static void add_quoted(struct buffer *out, const uint8_t *bytes, size_t size, size_t unit)
{
    buffer_add_char(out, '"');
    for (const uint8_t *at = bytes; size && at < bytes + size;) {
        uint32_t code = next_character(&at, bytes + size, unit);
        add_character(out, is_character(code) ? code : REPLACEMENT);
    }
    buffer_add_char(out, '"');
}

void json_add_string(struct buffer *out, const char *text)
{
    add_quoted(out, (const uint8_t *)text, strlen(text), 1);
}

void json_add_name(struct buffer *out, const char *name)
{
    struct buffer escaped = {0};
    if (!is_text((const uint8_t *)name, strlen(name), 1))
        words_add_name(&escaped, name);
    json_add_string(out, escaped.size ? buffer_text(&escaped) : name);
    buffer_free(&escaped);
}

void json_add_key(struct buffer *out, const char *name, bool is_first)
{
    if (!is_first)
        buffer_add_char(out, ',');
    json_add_name(out, name);
    buffer_add_char(out, ':');
}

void json_add_address(struct buffer *out, address_t address)
{
    buffer_add_text(out, "\"0x");
    buffer_add_hex(out, address);
    buffer_add_char(out, '"');
}

static void add_text(struct buffer *out, const uint8_t *bytes, size_t size, size_t unit,
                     bool truncated)
{
    bool is_valid = is_text(bytes, size, unit);
    if (is_valid && !truncated) {
        add_quoted(out, bytes, size, unit);
        return;
    }
    buffer_add_text(out, "{\"text\":");
    add_quoted(out, bytes, size, unit);
    if (!is_valid) {
        buffer_add_text(out, ",\"hex\":\"");
        for (size_t i = 0; i < size; i++)
            add_hex_byte(out, bytes[i]);
        buffer_add_char(out, '"');
    }
    buffer_add_text(out, truncated ? ",\"truncated\":true}" : "}");
}

/* As a string of what the text format shows. */
static void add_rendered(struct buffer *out, const struct value *value,
                         const struct render_limits *limits)
{
    struct buffer text = {0};
    render_value(value, limits, &text);
    json_add_string(out, buffer_text(&text));
    buffer_free(&text);
}

static void add_plain_integer(struct buffer *out, const struct value *value)
{
    if (value->type && value->type->is_signed)
        buffer_add_signed(out, (int64_t)value->integer);
    else
        buffer_add_unsigned(out, value->integer);
}

static void add_integer(struct buffer *out, const struct value *value,
                        const struct render_limits *limits)
{
    size_t size = value->type ? MIN(value->type->size, sizeof value->integer) : 1;
    switch (value->lens) {
    case LENS_BOOL:
        buffer_add_text(out, value->integer ? "true" : "false");
        break;
    case LENS_CHAR:
        add_text(out, (const uint8_t *)&value->integer, size, size, false);
        break;
    case LENS_GUESS:
        if (value->integer + MAX_GUESSED_DECIMAL <= 2 * MAX_GUESSED_DECIMAL)
            buffer_add_signed(out, (int64_t)value->integer);
        else
            add_rendered(out, value, limits);
        break;
    case LENS_ENUM:
    case LENS_FLAGS:
    case LENS_SIGNAL:
    case LENS_BITVEC:
        add_rendered(out, value, limits);
        break;
    default:
        add_plain_integer(out, value);
    }
}

static void add_real(struct buffer *out, double real)
{
    buffer_add_format(out, isfinite(real) ? "%.17g" : "\"%f\"", real);
}

static void add_bytes(struct buffer *out, const struct value *value,
                      const struct render_limits *limits)
{
    if (value->lens != LENS_STRING) {
        add_rendered(out, value, limits);
        return;
    }
    const struct type *element = value->type ? value->type->target : NULL;
    size_t unit = element && element->size ? element->size : 1;
    size_t size = MIN(value->size, (uint64_t)render_string_limit(limits, value->type) * unit);
    add_text(out, value->bytes, size, unit, value->truncated || size < value->size);
}

static void add_items(struct buffer *out, const struct value *value,
                      const struct render_limits *limits)
{
    size_t count = value->kind == VALUE_ARRAY ? MIN(value->count, limits->array) : value->count;
    bool truncated = value->truncated || count < value->count;
    buffer_add_text(out, truncated ? "{\"items\":[" : "[");
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_add_char(out, ',');
        json_add_value(out, &value->items[i], limits);
    }
    buffer_add_text(out, truncated ? "],\"truncated\":true}" : "]");
}

/* The label of a tuple is empty. */
static void add_struct(struct buffer *out, const struct value *value,
                       const struct render_limits *limits)
{
    bool is_case = value->type && value->type->lens == LENS_LABELLED && *value->type->label;
    if (is_case) {
        buffer_add_text(out, "{\"variant\":");
        json_add_name(out, value->type->label);
        buffer_add_text(out, ",\"fields\":");
    }
    add_items(out, value, limits);
    buffer_add_text(out, is_case ? "}" : "");
}

static void add_labelled(struct buffer *out, const struct value *value,
                         const struct render_limits *limits)
{
    struct value bare = *value;
    char *label = render_label_text(value, limits);
    bare.label = NULL;
    buffer_add_text(out, "{\"value\":");
    json_add_value(out, &bare, limits);
    json_add_key(out, "name", false);
    json_add_name(out, label);
    buffer_add_char(out, '}');
    free(label);
}

void json_add_value(struct buffer *out, const struct value *value,
                    const struct render_limits *limits)
{
    if (value->label) {
        add_labelled(out, value, limits);
        return;
    }
    switch (value->kind) {
    case VALUE_VOID:
        buffer_add_text(out, "null");
        break;
    case VALUE_UNKNOWN:
        buffer_add_text(out, "{\"unknown\":true}");
        break;
    case VALUE_INTEGER:
        add_integer(out, value, limits);
        break;
    case VALUE_REAL:
        add_real(out, value->real);
        break;
    case VALUE_ADDRESS:
        if (value->integer)
            json_add_address(out, value->integer);
        else
            buffer_add_text(out, "null");
        break;
    case VALUE_UNREADABLE:
        buffer_add_text(out, "{\"unreadable\":");
        json_add_address(out, value->integer);
        buffer_add_char(out, '}');
        break;
    case VALUE_BYTES:
        add_bytes(out, value, limits);
        break;
    case VALUE_ARRAY:
        add_items(out, value, limits);
        break;
    case VALUE_STRUCT:
        add_struct(out, value, limits);
        break;
    case VALUE_TOO_DEEP:
        buffer_add_text(out, "{\"truncated\":true}");
        break;
    case VALUE_RECURSE:
        buffer_add_text(out, "{\"recurse\":");
        buffer_add_unsigned(out, value->integer);
        buffer_add_char(out, '}');
        break;
    }
}
