/* Characters and strings, in quotes and with escapes. */
#include "base/cursor.h"
#include "decode/render_parts.h"

#include <limits.h>
#include <wchar.h>
#include <wctype.h>

enum { BYTE_ESCAPE_MAX = 4, UNICODE_LAST = 0x10ffff };

static inline char *put_byte(char *at, uint8_t byte, char quote)
{
    if (LIKELY(byte >= ' ' && byte <= '~' && byte != '\\' && byte != (uint8_t)quote)) {
        *at++ = (char)byte;
        return at;
    }
    *at++ = '\\';
    if (byte == '\\' || byte == (uint8_t)quote) {
        *at++ = (char)byte;
    } else if (byte >= '\a' && byte <= '\r') {
        *at++ = "abtnvfr"[byte - '\a'];
    } else if (!byte) {
        *at++ = '0';
    } else {
        *at++ = (char)('0' + (byte >> 6));
        *at++ = (char)('0' + (byte >> 3 & 7));
        *at++ = (char)('0' + (byte & 7));
    }
    return at;
}

static void add_byte(uint8_t byte, char quote, struct buffer *out)
{
    char *end = put_byte(buffer_reserve(out, BYTE_ESCAPE_MAX), byte, quote);
    out->size = (size_t)(end - out->bytes);
}

/* A constant's name may come from a tracee's debug information, or from a saved trace. */
void render_name(const char *name, struct buffer *out)
{
    size_t size = strlen(name);
    char *at = buffer_reserve(out, BYTE_ESCAPE_MAX * size);
    for (size_t i = 0; i < size; i++)
        at = put_byte(at, (uint8_t)name[i], '"');
    out->size = (size_t)(at - out->bytes);
}

/* The C library calls these printable, but they reorder the text around them. */
static bool is_direction_control(uint64_t code)
{
    return code == 0x061c || code == 0x200e || code == 0x200f ||
           (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static void add_wide(uint64_t code, char quote, struct buffer *out)
{
    if (code < 0x80) {
        add_byte((uint8_t)code, quote, out);
        return;
    }
    if (code <= UNICODE_LAST && iswprint((wint_t)code) && !is_direction_control(code)) {
        size_t size = wcrtomb(buffer_reserve(out, MB_LEN_MAX), (wchar_t)code, &(mbstate_t){0});
        if (size != (size_t)-1) {
            out->size += size;
            return;
        }
    }
    bool is_short = code <= UINT16_MAX;
    buffer_add_format(out, "\\%c%0*llx", is_short ? 'u' : 'U', is_short ? 4 : 8,
                      (unsigned long long)code);
}

void render_character(uint64_t code, size_t size, struct buffer *out)
{
    buffer_add_char(out, '\'');
    if (size == 1)
        add_byte((uint8_t)code, '\'', out);
    else
        add_wide(code, '\'', out);
    buffer_add_char(out, '\'');
}

/* Whether all eight bytes stand for themselves in a string. */
static inline bool is_plain(uint64_t word)
{
    const uint64_t ones = 0x0101010101010101U;
    uint64_t unprintable = word | (word + ones) | (word - ones * ' ');
    uint64_t special = ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones);
    return !((unprintable | special) & ones * 0x80);
}

/* Copies the bytes if none needs an escape, which is usual. The last word overlaps the others. */
static bool copy_if_plain(char *to, const uint8_t *bytes, size_t size)
{
    uint64_t word;
    if (size < sizeof word)
        return false;
    for (size_t done = 0; done < size; done += sizeof word) {
        size_t at = MIN(done, size - sizeof word);
        memcpy(&word, bytes + at, sizeof word);
        if (!is_plain(word))
            return false;
        memcpy(to + at, &word, sizeof word);
    }
    return true;
}

static void render_narrow_string(const uint8_t *bytes, size_t size, struct buffer *out)
{
    char *at = buffer_reserve(out, BYTE_ESCAPE_MAX * size + 2);
    *at++ = '"';
    if (copy_if_plain(at, bytes, size))
        at += size;
    else
        for (size_t i = 0; i < size; i++)
            at = put_byte(at, bytes[i], '"');
    *at++ = '"';
    out->size = (size_t)(at - out->bytes);
}

static uint64_t take_wide(struct cursor *cursor, size_t size)
{
    uint64_t code = cursor_integer(cursor, size);
    if (size != 2 || (code & 0xfc00) != 0xd800)
        return code;
    struct cursor after = *cursor;
    uint64_t low_surrogate = cursor_integer(&after, size);
    if ((low_surrogate & 0xfc00) != 0xdc00)
        return code;
    *cursor = after;
    return 0x10000 + ((code & 0x3ff) << 10 | (low_surrogate & 0x3ff));
}

void render_string(const uint8_t *bytes, size_t size, size_t character_size, struct buffer *out)
{
    if (character_size <= 1) {
        render_narrow_string(bytes, size, out);
        return;
    }
    buffer_add_char(out, '"');
    for (struct cursor cursor = cursor_over(bytes, size); cursor.left >= character_size;)
        add_wide(take_wide(&cursor, character_size), '"', out);
    buffer_add_char(out, '"');
}

/* The size of the character that starts here; 0 if none does, and above `size` if it is cut. */
static size_t read_utf8(const uint8_t *bytes, size_t size, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4)
        return 0;
    *code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < MIN(length, size); i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3f);
    }
    bool is_valid =
        *code >= smallest[length] && *code <= UNICODE_LAST && *code >> 11 != 0xd800 >> 11;
    return length > size || is_valid ? length : 0;
}

/* Controls, and characters that show as nothing or break the line. */
static bool is_invisible(uint32_t code)
{
    return code <= 0xa0 || code == 0xad || is_direction_control(code) || code == 0x200b ||
           code == 0x2028 || code == 0x2029 || (code >= 0x2060 && code <= 0x206f) ||
           code == 0xfeff || (code >= 0xfff0 && code <= 0xffff) || code >= 0xe0000;
}

void render_utf8(const uint8_t *bytes, size_t size, bool is_cut, struct buffer *out)
{
    buffer_add_char(out, '"');
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = read_utf8(bytes + at, size - at, &code);
        if (length > size - at && is_cut)
            break;
        if (length && length <= size - at && !is_invisible(code)) {
            buffer_add(out, bytes + at, length);
            at += length;
        } else {
            add_byte(bytes[at++], '"', out);
        }
    }
    buffer_add_char(out, '"');
}
