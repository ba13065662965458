/* The allocator under test. */
#pragma once

#include "allocs/replay/batch.h"

struct allocator {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void *(*aligned)(size_t alignment, size_t size); /* NULL if it has no such function */
    void *(*new_block)(size_t size);
    void (*delete_block)(void *block);
    void (*delete_sized)(void *block, size_t size);
};

/* `name` is a path or a soname. On failure, says why in `batch`. */
bool allocator_bind(struct allocator *allocator, const char *name, struct batch *batch);

/* One that does nothing. */
void allocator_bind_dry(struct allocator *allocator);
