/* Reads untrusted little-endian bytes. A read past the end gives zero or NULL and sets `failed`
 * for good, so that a caller can check once, after all its reads. */
#pragma once

#include "base/common.h"

#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.at = bytes, .left = size};
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
}

static inline const uint8_t *cursor_take(struct cursor *cursor, size_t size)
{
    if (UNLIKELY(size > cursor->left || !cursor->at)) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    cursor->left -= size;
    return cursor->at - size;
}

/* An unsigned integer of at most 8 bytes. */
static inline uint64_t cursor_integer(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, MIN(size, sizeof value));
    return value;
}

static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_integer(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* Text that ends in NUL; "" on failure. */
static inline const char *cursor_text(struct cursor *cursor)
{
    const uint8_t *end = cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;
    const uint8_t *text = cursor_take(cursor, end ? (size_t)(end - cursor->at) + 1 : SIZE_MAX);
    return text ? (const char *)text : "";
}
