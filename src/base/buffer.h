/* A growable run of bytes, with quick number formatting. All zeroes is empty. */
#pragma once

#include "base/alloc.h"

#include <string.h>

struct buffer {
    char *bytes;
    size_t size, capacity;
};

void buffer_grow(struct buffer *buffer, size_t room);

/* Where `room` more bytes can be written. The caller then adds to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t room)
{
    if (UNLIKELY(room >= buffer->capacity - buffer->size))
        buffer_grow(buffer, room);
    return buffer->bytes + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->size += size;
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
    *buffer_reserve(buffer, 1) = c;
    buffer->size++;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_repeated(struct buffer *buffer, char c, size_t count);
void buffer_add_unsigned(struct buffer *buffer, uint64_t value);
void buffer_add_signed(struct buffer *buffer, int64_t value);
void buffer_add_padded(struct buffer *buffer, uint64_t value, size_t width, char padding);
void buffer_add_hex(struct buffer *buffer, uint64_t value); /* without "0x" */
void buffer_add_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* LEB128; cursor.h reads it back. */
void buffer_add_varint(struct buffer *buffer, uint64_t value);

/* The content with a NUL after it, valid until the buffer changes. */
const char *buffer_text(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
