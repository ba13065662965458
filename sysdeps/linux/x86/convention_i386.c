/* The System V Intel386 psABI, "Parameter Passing and Returning Values". */
#include "sysdeps/x86/convention.h"

enum { WORD = 4, MMX_SIZE = 8, XMM_SIZE = 16, ARGUMENT_VECTORS = 3 };

static bool is_lone(const struct value_shape *shape, enum leaf_kind kind)
{
    return !shape->is_aggregate && shape->leaf_count == 1 && shape->leaves[0].kind == kind;
}

static struct value_place place_in_vector(const struct value_shape *shape, uint32_t index)
{
    return shape->size == XMM_SIZE ? place_in_register(BANK_VECTORS, index, XMM_SIZE)
                                   : (struct value_place){.kind = PLACE_UNKNOWN};
}

static struct value_place place_result(const struct value_shape *shape, struct place_cursor *cursor)
{
    if (is_lone(shape, LEAF_VECTOR) && shape->size >= MMX_SIZE)
        return place_in_vector(shape, 0);
    if (is_lone(shape, LEAF_X87) || (is_lone(shape, LEAF_REAL) && shape->size < XMM_SIZE))
        return place_in_register(BANK_EXTENDED, 0, XMM_SIZE);

    struct value_place place = place_in_register(BANK_WORDS, 0, WORD);
    if (shape->size > 2 * WORD || (shape->is_aggregate && !shape->is_complex)) {
        /* The address comes as a hidden first argument, and is returned in eax. */
        cursor->stack += WORD;
        return place_holding_address(place);
    }
    if (shape->size > WORD)
        place.pieces[place.piece_count++] =
            (struct place_piece){BANK_WORDS, .index = 1, .offset = WORD, .size = WORD};
    return place;
}

static struct value_place place_argument(const struct value_shape *shape,
                                         struct place_cursor *cursor)
{
    if (shape->by_reference)
        return place_holding_address(place_on_stack(cursor, WORD, WORD));
    if (is_lone(shape, LEAF_VECTOR) && shape->size >= MMX_SIZE) {
        /* No argument is in a word register, so that count serves for the MMX registers. */
        uint32_t *used = shape->size == MMX_SIZE ? &cursor->words : &cursor->vectors;
        if (*used < ARGUMENT_VECTORS)
            return place_in_vector(shape, (*used)++);
    }
    return place_on_stack(cursor, align_up(shape->size, WORD),
                          shape->alignment >= XMM_SIZE ? shape->alignment : WORD);
}

const struct abi_model model_i386 = {
    .name = "i386",
    .word_size = 4,
    .alignment_64 = 4,
    .long_double_size = 12,
    .long_double_alignment = 4,
    .long_double_is_x87 = true,
};

const struct convention convention_i386 = {
    .place_result = place_result,
    .place_argument = place_argument,
    .variadic = {.uses_stack = true},
};
