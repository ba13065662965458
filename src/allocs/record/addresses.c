#include "allocs/record/addresses.h"

#include "base/alloc.h"

#include <sys/mman.h>

enum { LEAST_CAPACITY = 1024, HUGE_PAGE = 2 << 20 };

/* Each lookup is at a random place, so small pages would add a miss of the TLB. */
static void ask_for_huge_pages(void *start, size_t size)
{
    uintptr_t first = align_up((uintptr_t)start, HUGE_PAGE);
    uintptr_t end = align_down((uintptr_t)start + size, HUGE_PAGE);
    if (first < end)
        madvise((void *)first, end - first, MADV_HUGEPAGE);
}

/* The table is at most half full, and at most a quarter after this. */
void address_table_rebuild(struct address_table *table)
{
    size_t live = 0;
    for (size_t i = 0; i < table->capacity; i++)
        live += table->entries[i].block != 0;
    size_t capacity = LEAST_CAPACITY;
    while (capacity < 4 * live)
        capacity *= 2;
    struct address_table rebuilt = {alloc_zeroed(capacity, sizeof *table->entries), capacity,
                                    capacity / 2};
    ask_for_huge_pages(rebuilt.entries, capacity * sizeof *rebuilt.entries);
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].block)
            address_table_put(&rebuilt, table->entries[i].address, table->entries[i].block);
    free(table->entries);
    *table = rebuilt;
}

void address_table_free(struct address_table *table)
{
    free(table->entries);
    *table = (struct address_table){0};
}
