/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

#include "base/alloc.h"

#include <string.h>

enum { FIRST_CAPACITY = 16 };

static struct map_entry *place_of(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1, at = hash_mix(0, key) & mask;
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

static void grow(struct map *map)
{
    struct map bigger = {.count = map->count, .capacity = MAX(2 * map->capacity, FIRST_CAPACITY)};
    bigger.entries = alloc_zeroed(bigger.capacity, sizeof *bigger.entries);
    MAP_EACH (entry, map)
        *place_of(&bigger, entry->key) = *entry;
    struct map_entry *old = map->entries;
    *map = bigger;
    free(old);
}

void *map_put(struct map *map, uint64_t key, void *value)
{
    if (2 * map->count >= map->capacity)
        grow(map);
    struct map_entry *entry = place_of(map, key);
    void *old = entry->value;
    *entry = (struct map_entry){key, value};
    map->count += !old;
    return old;
}

void *map_remove(struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct map_entry *entries = map->entries;
    size_t mask = map->capacity - 1, hole = place_of(map, key) - entries;
    void *old = entries[hole].value;
    if (!old)
        return NULL;
    /* Move back each later entry whose search would now end at the hole. */
    for (size_t at = (hole + 1) & mask; entries[at].value; at = (at + 1) & mask) {
        size_t home = hash_mix(0, entries[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            entries[hole] = entries[at];
            hole = at;
        }
    }
    entries[hole].value = NULL;
    map->count--;
    return old;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

void map_free_with_values(struct map *map)
{
    MAP_EACH (entry, map)
        free(entry->value);
    map_free(map);
}

struct map_entry *map_next(const struct map *map, struct map_entry *entry)
{
    for (size_t at = entry ? (size_t)(entry - map->entries) + 1 : 0; at < map->capacity; at++)
        if (map->entries[at].value)
            return &map->entries[at];
    return NULL;
}

struct name_entry {
    const void *key;
    size_t length;
    uint64_t hash;
    void *value;
};

uint64_t hash_bytes(const void *bytes, size_t length)
{
    const uint8_t *at = bytes;
    uint64_t hash = length, word;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | *at++;
    return hash_mix(hash_mix(hash, word), 0);
}

static struct name_entry *place_of_name(const struct name_map *map, const struct name_entry *name)
{
    size_t mask = map->capacity - 1;
    for (size_t at = name->hash & mask;; at = (at + 1) & mask) {
        struct name_entry *entry = &map->entries[at];
        if (!entry->value || (entry->hash == name->hash && entry->length == name->length &&
                              (!name->length || !memcmp(entry->key, name->key, name->length))))
            return entry;
    }
}

void *name_map_get(const struct name_map *map, const void *key, size_t length)
{
    struct name_entry name = {key, length, hash_bytes(key, length), NULL};
    return map->count ? place_of_name(map, &name)->value : NULL;
}

void *name_map_put(struct name_map *map, const void *key, size_t length, void *value)
{
    if (2 * map->count >= map->capacity) {
        struct name_map old = *map;
        map->capacity = MAX(2 * old.capacity, FIRST_CAPACITY);
        map->entries = alloc_zeroed(map->capacity, sizeof *map->entries);
        for (size_t at = 0; at < old.capacity; at++)
            if (old.entries[at].value)
                *place_of_name(map, &old.entries[at]) = old.entries[at];
        free(old.entries);
    }
    struct name_entry name = {key, length, hash_bytes(key, length), value};
    struct name_entry *entry = place_of_name(map, &name);
    void *old = entry->value;
    *entry = name;
    map->count += !old;
    return old;
}

void name_map_free(struct name_map *map)
{
    free(map->entries);
    *map = (struct name_map){0};
}
