/* Microsoft's "x64 calling convention", which the attribute ms_abi selects. Each argument has a
 * slot of its own, and the first four slots are in registers too. */
#include "sysdeps/x86/convention.h"

enum { SLOT = 8, REGISTER_SLOTS = 4 };

static bool fits_in_slot(const struct value_shape *shape)
{
    return shape->size <= SLOT && !(shape->size & (shape->size - 1)) && !shape->by_reference;
}

static bool is_real(const struct value_shape *shape)
{
    return !shape->is_aggregate && shape->leaf_count && shape->leaves[0].kind == LEAF_REAL;
}

static struct value_place next_slot(struct place_cursor *cursor, bool in_vector)
{
    static const uint8_t words[REGISTER_SLOTS] = {3, 2, 4, 5}; /* rcx, rdx, r8, r9 */
    uint32_t slot = cursor->stack / SLOT;
    struct value_place on_stack = place_on_stack(cursor, SLOT, SLOT);
    if (slot >= REGISTER_SLOTS)
        return on_stack;
    return in_vector ? place_in_register(BANK_VECTORS, slot, SLOT)
                     : place_in_register(BANK_WORDS, words[slot], SLOT);
}

/* Compilers differ on long double and __int128. */
static struct value_place place_result(const struct value_shape *shape, struct place_cursor *cursor)
{
    if (fits_in_slot(shape))
        return place_in_register(is_real(shape) ? BANK_VECTORS : BANK_WORDS, 0, SLOT);
    if (!shape->is_aggregate)
        return (struct value_place){.kind = PLACE_UNKNOWN};
    next_slot(cursor, false);
    return place_holding_address(place_in_register(BANK_WORDS, 0, SLOT));
}

static struct value_place place_argument(const struct value_shape *shape,
                                         struct place_cursor *cursor)
{
    if (fits_in_slot(shape))
        return next_slot(cursor, is_real(shape));
    struct value_place place = place_holding_address(next_slot(cursor, false));
    return shape->is_aggregate ? place : (struct value_place){.kind = PLACE_UNKNOWN};
}

const struct convention convention_windows = {.place_result = place_result,
                                              .place_argument = place_argument};
