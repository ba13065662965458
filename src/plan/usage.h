/* What a function's code reads of its arguments. An optimiser that sees the function need not pass
 * the rest, and debug information does not always tell. The code is swept once, whatever its
 * branches, so a read may be missed; the value is then shown as unknown. */
#pragma once

#include "base/vector.h"
#include "plan/placement.h"

/* Of memory that an argument register or the stack pointer pointed to at the entry. */
struct access {
    uint8_t number;
    int32_t offset;
    uint32_t size; /* 0 if the address is taken, and anything there may be read */
};

struct usage {
    const struct register_map *map;
    bool reads_register[MOVE_REGISTERS];
    bool reads_at_once[MOVE_REGISTERS]; /* before any branch, and so for certain */
    VECTOR(struct access) accesses;
};

void usage_find(struct usage *usage, const struct abi *abi, struct code code);
void usage_free(struct usage *usage);

bool usage_reads_register(const struct usage *usage, const struct place_piece *piece);

/* Whether any of these bytes of the arguments on the stack is read. */
bool usage_reads_stack(const struct usage *usage, uint32_t offset, uint32_t size);

/* The bytes that are read of what a word register points to. */
byte_set usage_bytes_behind(const struct usage *usage, uint32_t word);
