/* Hash tables from integers or byte strings to pointers other than NULL. All zeroes is empty.
 * Neither owns its values. */
#pragma once

#include "base/common.h"

struct map_entry {
    uint64_t key;
    void *value;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

static inline void *map_get(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    size_t mask = map->capacity - 1, at = hash_mix(0, key) & mask;
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & mask;
    return map->entries[at].value;
}

/* Both return the value that the key had, or NULL. */
void *map_put(struct map *map, uint64_t key, void *value);
void *map_remove(struct map *map, uint64_t key);

void map_free(struct map *map);
void map_free_with_values(struct map *map);

/* The first entry in use after `entry`, which may be NULL; NULL at the end. */
struct map_entry *map_next(const struct map *map, struct map_entry *entry);

/* The body must not put or remove. */
#define MAP_EACH(entry, map)                                                                       \
    for (struct map_entry * (entry) = map_next(map, NULL); (entry); (entry) = map_next(map, entry))

/* Keys are not copied, and must outlive the table. */
struct name_map {
    struct name_entry *entries;
    size_t count, capacity;
};

void *name_map_get(const struct name_map *map, const void *key, size_t length);
void *name_map_put(struct name_map *map, const void *key, size_t length, void *value);
void name_map_free(struct name_map *map);

uint64_t hash_bytes(const void *bytes, size_t length);
