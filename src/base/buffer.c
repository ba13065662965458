#include "base/buffer.h"

enum { MAX_DIGITS = 20 };

void buffer_grow(struct buffer *buffer, size_t room)
{
    buffer->capacity = MAX(2 * buffer->capacity, buffer->size + room + 64);
    buffer->bytes = alloc_resize(buffer->bytes, buffer->capacity, 1);
}

void buffer_add_repeated(struct buffer *buffer, char c, size_t count)
{
    memset(buffer_reserve(buffer, count), c, count);
    buffer->size += count;
}

void buffer_add_padded(struct buffer *buffer, uint64_t value, size_t width, char padding)
{
    size_t digits = 1;
    for (uint64_t bound = 10; digits < MAX_DIGITS && value >= bound; bound *= 10)
        digits++;
    width = MAX(width, digits);
    char *start = buffer_reserve(buffer, width), *at = start + width;
    do
        *--at = (char)('0' + value % 10);
    while (value /= 10);
    while (at > start)
        *--at = padding;
    buffer->size += width;
}

void buffer_add_unsigned(struct buffer *buffer, uint64_t value)
{
    buffer_add_padded(buffer, value, 0, ' ');
}

void buffer_add_signed(struct buffer *buffer, int64_t value)
{
    if (value < 0)
        buffer_add_char(buffer, '-');
    buffer_add_unsigned(buffer, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value)
{
    size_t digits = (size_t)(67 - __builtin_clzll(value | 1)) / 4;
    char *start = buffer_reserve(buffer, digits);
    for (char *at = start + digits; at > start; value >>= 4)
        *--at = "0123456789abcdef"[value & 15];
    buffer->size += digits;
}

void buffer_add_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vformat(format, arguments);
    va_end(arguments);
    buffer_add_text(buffer, text);
    free(text);
}

void buffer_add_varint(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_add_char(buffer, (char)(value | 0x80));
    buffer_add_char(buffer, (char)value);
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->bytes;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
