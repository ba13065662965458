/* The live blocks of a process, by address. Allocators give the same addresses out again and
 * again, so a freed one keeps its entry until the table is full. All zeroes is empty. */
#pragma once

#include "base/common.h"

struct __attribute__((packed, aligned(4))) address_entry {
    address_t address; /* 0 if the entry is unused */
    uint32_t block;    /* its number plus 1; 0 once it is freed */
};

struct address_table {
    struct address_entry *entries;
    size_t capacity, room;
};

/* Drops the freed entries, and makes room. */
void address_table_rebuild(struct address_table *table);
void address_table_free(struct address_table *table);

/* The entry of `address`, or an unused one. */
static inline struct address_entry *address_table_find(struct address_table *table,
                                                       address_t address)
{
    if (UNLIKELY(!table->room))
        address_table_rebuild(table);
    size_t mask = table->capacity - 1, at = hash_mix(0, address) & mask;
    while (table->entries[at].address != address && table->entries[at].address)
        at = (at + 1) & mask;
    return &table->entries[at];
}

/* Both return the former `block` of the address. */
static inline uint32_t address_table_put(struct address_table *table, address_t address,
                                         uint32_t block)
{
    struct address_entry *entry = address_table_find(table, address), former = *entry;
    table->room -= !former.address;
    *entry = (struct address_entry){address, block};
    return former.block;
}

static inline uint32_t address_table_take(struct address_table *table, address_t address)
{
    struct address_entry *entry = address_table_find(table, address);
    uint32_t block = entry->block;
    entry->block = 0;
    return block;
}
