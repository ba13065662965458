#include "base/arena.h"

#include <string.h>

enum { FIRST_BLOCK = 2048, MAX_BLOCK = 256 * 1024 };

struct arena_block {
    struct arena_block *older;
    size_t size;
    max_align_t bytes[];
};

void *arena_take_from_new_block(struct arena *arena, size_t size)
{
    size_t usual = arena->block ? MIN(2 * arena->block->size, MAX_BLOCK) : FIRST_BLOCK;
    size_t room = MAX(size, usual);
    struct arena_block *block = alloc_resize(NULL, 1, sizeof *block + room);
    *block = (struct arena_block){.older = arena->block, .size = room};
    *arena = (struct arena){block, (char *)block->bytes + size, room - size};
    return block->bytes;
}

void *arena_zeroed(struct arena *arena, size_t size)
{
    return memset(arena_take(arena, size), 0, size);
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_take(arena, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_string(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text) + 1);
}

char *arena_substring(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_take(arena, length + 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

void arena_reset(struct arena *arena)
{
    struct arena_block *kept = arena->block;
    if (!kept)
        return;
    while (kept->older) {
        struct arena_block *block = kept->older;
        kept->older = block->older;
        free(block);
    }
    arena->next = (char *)kept->bytes;
    arena->room = kept->size;
}

void arena_free(struct arena *arena)
{
    arena_reset(arena);
    free(arena->block);
    *arena = (struct arena){0};
}
