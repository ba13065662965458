/* Gives each distinct backtrace of a process a number, and defines it in the file. */
#pragma once

#include "allocs/format/writer.h"
#include "base/map.h"
#include "record/record.h"

/* All zeroes is empty. */
struct stack_table {
    struct map place_at;     /* by address */
    struct map place_named;  /* by the hash of its definition */
    struct map by_addresses; /* stacks, by a hash; forgotten when an address changes its meaning */
    struct map by_places;
    VECTOR(uint32_t) places;
};

/* For a RECORD_LOCATION. */
void stack_table_locate(struct stack_table *table, struct allocs_writer *writer,
                        const struct record *record);

/* For a RECORD_BACKTRACE. 0 if there are too many stacks. */
uint32_t stack_table_find(struct stack_table *table, struct allocs_writer *writer,
                          const struct record *record);

void stack_table_free(struct stack_table *table);
