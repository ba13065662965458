/* Growable arrays. All zeroes is an empty vector. The macros evaluate `vector` more than once. */
#pragma once

#include "base/alloc.h"

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Appends a value, which may be a compound literal. */
#define VECTOR_PUSH(vector, ...)                                                                   \
    do {                                                                                           \
        (vector)->items = vector_make_room((vector)->items, (vector)->count, &(vector)->capacity,  \
                                           sizeof *(vector)->items);                               \
        (vector)->items[(vector)->count] = (__VA_ARGS__);                                          \
        (vector)->count++;                                                                         \
    } while (0)

/* Declares `item` as a pointer to each element in turn. The body must not push. */
#define VECTOR_EACH(item, vector)                                                                  \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                   \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define VECTOR_FREE(vector)                                                                        \
    do {                                                                                           \
        free((void *)(vector)->items);                                                             \
        (vector)->items = NULL;                                                                    \
        (vector)->count = (vector)->capacity = 0;                                                  \
    } while (0)

typedef VECTOR(const char *) string_list;

ALLOCATES static inline void *vector_make_room(void *items, size_t count, size_t *capacity,
                                               size_t item_size)
{
    if (LIKELY(items && count < *capacity))
        return items;
    *capacity = count ? 2 * count : 4;
    return alloc_resize(items, *capacity, item_size);
}
