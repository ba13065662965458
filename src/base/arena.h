/* Memory that is released all at once. All zeroes is an empty arena. */
#pragma once

#include "base/alloc.h"

struct arena {
    struct arena_block *block;
    char *next;
    size_t room;
};

#define ARENA_NEW(arena, type) ((type *)arena_zeroed(arena, sizeof(type)))

ALLOCATES void *arena_take_from_new_block(struct arena *arena, size_t size);

/* Aligned for any type, and not cleared. */
ALLOCATES static inline void *arena_take(struct arena *arena, size_t size)
{
    size = align_up(size, _Alignof(max_align_t));
    if (UNLIKELY(size >= arena->room))
        return arena_take_from_new_block(arena, size);
    arena->room -= size;
    arena->next += size;
    return arena->next - size;
}

ALLOCATES void *arena_zeroed(struct arena *arena, size_t size);
ALLOCATES void *arena_copy(struct arena *arena, const void *bytes, size_t size);
ALLOCATES char *arena_string(struct arena *arena, const char *text);
ALLOCATES char *arena_substring(struct arena *arena, const char *text, size_t length);

/* Forgets what was taken, and keeps one block for reuse. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
