/* Follows the arguments through a function's first instructions. Unoptimised code is described as
 * it is after its prologue; this tells where the bytes that are there by then have come from. */
#pragma once

#include "base/map.h"
#include "sysdeps/moves.h"

enum origin_kind {
    ORIGIN_UNKNOWN,
    ORIGIN_REGISTER, /* byte `offset` of a register at the entry */
    ORIGIN_MEMORY,   /* the byte at `offset` from where that register pointed */
};

struct origin {
    uint8_t kind, number;
    int32_t offset;
};

struct tracked_register {
    struct origin bytes[MOVE_REGISTER_SIZE];
    struct origin points_to;
};

struct prologue {
    const struct register_map *map;
    size_t word_size;
    struct tracked_register registers[MOVE_REGISTERS];
    bool was_stored[MOVE_REGISTERS];
    struct map first_stores, last_stores; /* from an address to an origin, both packed */
    uint8_t invented_bases;
};

/* With no code, describes the entry itself. Returns whether all of the code is prologue. */
bool prologue_run(struct prologue *prologue, const struct abi *abi, struct code code);
void prologue_apply(struct prologue *prologue, const struct move *move);
void prologue_free(struct prologue *prologue);

/* The address that is `offset` from where a register points; of kind ORIGIN_MEMORY if known. */
struct origin prologue_address(const struct prologue *prologue, unsigned number, int64_t offset);

/* Where the byte that was first put at `address` has come from. */
struct origin prologue_memory(const struct prologue *prologue, struct origin address);
