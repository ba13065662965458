/* A way to read another process's memory, or something that stands for it. */
#pragma once

#include "base/common.h"

struct memory_reader {
    /* Returns how many bytes, from the start of the range, could be read. */
    size_t (*read)(struct memory_reader *self, address_t from, void *to, size_t size);
};

static inline bool memory_read_all(struct memory_reader *memory, address_t from, void *to,
                                   size_t size)
{
    return memory->read(memory, from, to, size) == size;
}

/* An unsigned word of 4 or 8 bytes; 0 if it cannot be read. */
static inline uint64_t memory_read_word(struct memory_reader *memory, address_t from, size_t size)
{
    uint64_t word = 0;
    return memory_read_all(memory, from, &word, size) ? word : 0;
}
