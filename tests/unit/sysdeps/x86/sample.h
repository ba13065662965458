/* Machine code written as hexadecimal text, and a page of memory that holds it. */
#pragma once

#include "sysdeps/abi.h"
#include "unit.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLE_AT = 0x10001000, SAMPLE_SIZE = 4096 };

struct sample {
    struct memory_reader reader;
    struct code code;
    uint8_t page[SAMPLE_SIZE];
};

static inline const struct abi *abi_of_bits(int bits)
{
    return abi_of_elf(bits == 64 ? EM_X86_64 : EM_386, (size_t)bits / 8);
}

static inline size_t sample_read(struct memory_reader *reader, address_t from, void *to,
                                 size_t size)
{
    const struct sample *sample = CONTAINER_OF(reader, struct sample, reader);
    if (from - SAMPLE_AT >= SAMPLE_SIZE)
        return 0;
    size = MIN(size, SAMPLE_AT + SAMPLE_SIZE - from);
    memcpy(to, sample->page + (from - SAMPLE_AT), size);
    return size;
}

static inline const struct code *sample_load(struct sample *sample, const char *hex)
{
    *sample = (struct sample){{sample_read}, {sample->page, 0, SAMPLE_AT}, {0}};
    for (char *end; *hex; hex = end) {
        sample->page[sample->code.size++] = (uint8_t)strtoul(hex, &end, 16);
        assert_ptr_not_equal(end, hex);
    }
    return &sample->code;
}

static inline void sample_put_word(struct sample *sample, size_t offset, uint64_t word)
{
    memcpy(sample->page + offset, &word, sizeof word);
}
