/* Decides where the arguments of a call are at its entry, and its result at its return. */
#pragma once

#include "base/arena.h"
#include "plan/plan.h"

typedef unsigned __int128 byte_set; /* a bit for each byte of a value */

struct placed_value {
    struct value_place place;
    byte_set missing; /* the bytes that are in none of its pieces */
};

struct placement {
    struct placed_value result, parameters[PROTOTYPE_MAX_PARAMETERS];
    struct place_cursor unnamed;
    bool unnamed_are_unknown;
};

/* `function` may be NULL; then only the convention counts. */
void placement_find(struct placement *placement, const struct prototype *prototype,
                    const struct convention *convention, const struct plan_function *function);

/* shape.c */

struct value_shape *shape_of(const struct type *type, struct value_shape *shape);

/* The bytes of a type that are not padding. */
byte_set shape_bytes(const struct type *type);

/* A copy of `type` in which all that depends on a missing byte is void. */
const struct type *shape_without(const struct type *type, byte_set missing, struct arena *arena);

static inline byte_set byte_range(uint64_t start, uint64_t size)
{
    if (start >= PLACE_MAX_SIZE)
        return 0;
    return (((byte_set)1 << MIN(size, PLACE_MAX_SIZE - start)) - 1) << start;
}

/* spread.c: a value's place, byte by byte */

struct spread {
    struct {
        bool is_known;
        uint8_t bank;
        uint32_t index, byte; /* on the stack, `index` is the offset and `byte` is 0 */
    } bytes[PLACE_MAX_SIZE];
    bool holds_address;
    bool is_constant;
    uint64_t constant;
    bool from_prologue;
    bool is_disputed; /* it had a register that cannot be its own and another parameter's too */

    /* Where on the stack it is said to be, though only from after the entry. */
    bool has_late_offset;
    uint32_t late_offset;
};

/* Fills `spreads` with what the debug information says of each parameter. */
void spread_locations(struct spread *spreads, const struct prototype *prototype,
                      const struct plan_function *function);
void spread_place(struct spread *spread, const struct value_place *place, uint32_t size);
struct placed_value spread_gather(const struct spread *spread, const struct type *type);
bool spread_contradicts(const struct spread *a, const struct spread *b);

/* The lowest and highest register of a bank that it uses; false if it uses none. */
bool spread_registers(const struct spread *spread, enum register_bank bank, uint32_t *lowest,
                      uint32_t *highest);

/* go.c */
void go_place(struct placement *placement, const struct prototype *prototype,
              const struct plan_function *function, const struct spread *described);

/* rust.c */
struct value_place rust_place_result(const struct prototype *prototype,
                                     const struct convention *convention);

/* result.c */

/* Whether a function that the optimiser may have relieved of its result still returns it. */
bool result_is_kept(const struct value_place *place, const struct compiled_function *compiled,
                    const struct plan_function *function);
