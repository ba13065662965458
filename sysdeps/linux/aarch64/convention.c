/* Procedure Call Standard for the Arm 64-bit Architecture, "Parameter passing rules". */
#include "sysdeps/aarch64/convention.h"

enum { WORD = 8, PAIR = 16, ARGUMENT_WORDS = 8, ARGUMENT_VECTORS = 8, RESULT_ADDRESS = 8 };
enum { MAX_MEMBERS = 4 };

/* How many vector registers a value takes: it is a real, a short vector, or up to four of the same
 * with nothing between them. 0 for any other. */
static uint32_t homogeneous_members(const struct value_shape *shape)
{
    const struct shape_leaf *first = &shape->leaves[0];
    if (shape->by_reference || !shape->leaf_count || first->kind == LEAF_INTEGER ||
        (first->kind == LEAF_VECTOR && first->size != WORD && first->size != PAIR))
        return 0;
    uint32_t count = shape->size / first->size, filled = 0;
    if (count > MAX_MEMBERS || count * first->size != shape->size)
        return 0;
    for (const struct shape_leaf *leaf = first; leaf < first + shape->leaf_count; leaf++) {
        if (leaf->kind != first->kind || leaf->size != first->size || leaf->offset % first->size)
            return 0;
        filled |= 1U << leaf->offset / first->size;
    }
    return filled == (1U << count) - 1 ? count : 0;
}

static struct value_place take_registers(enum register_bank bank, uint32_t *next, uint32_t count,
                                         uint32_t size)
{
    struct value_place place = {.kind = PLACE_REGISTERS, .piece_count = count};
    for (uint32_t i = 0; i < count; i++)
        place.pieces[i] = (struct place_piece){bank, (*next)++, i * size, size};
    return place;
}

static struct value_place take_stack(uint32_t size, uint32_t alignment, struct place_cursor *cursor)
{
    return place_on_stack(cursor, align_up(size, WORD), alignment >= PAIR ? PAIR : WORD);
}

/* Once a value has not fitted, no later one gets a register of that bank. */
static struct value_place take_words(uint32_t size, uint32_t alignment, struct place_cursor *cursor)
{
    uint32_t count = align_up(size, WORD) / WORD;
    if (alignment >= PAIR)
        cursor->words = align_up(cursor->words, 2);
    if (cursor->words + count <= ARGUMENT_WORDS)
        return take_registers(BANK_WORDS, &cursor->words, count, WORD);
    cursor->words = ARGUMENT_WORDS;
    return take_stack(size, alignment, cursor);
}

static struct value_place place_argument(const struct value_shape *shape,
                                         struct place_cursor *cursor)
{
    uint32_t members = homogeneous_members(shape);
    if (!members && (shape->size > PAIR || shape->by_reference))
        return place_holding_address(take_words(WORD, WORD, cursor));
    if (!members)
        return take_words(shape->size, shape->alignment, cursor);
    if (cursor->vectors + members <= ARGUMENT_VECTORS)
        return take_registers(BANK_VECTORS, &cursor->vectors, members, shape->size / members);
    cursor->vectors = ARGUMENT_VECTORS;
    return take_stack(shape->size, shape->alignment, cursor);
}

/* A result is where a first argument of its type would be, but the callee need not keep x8. */
static struct value_place place_result(const struct value_shape *shape, struct place_cursor *cursor)
{
    (void)cursor;
    struct value_place place = place_argument(shape, &(struct place_cursor){0});
    if (place.holds_address) {
        place.pieces[0].index = RESULT_ADDRESS;
        place.at_entry = true;
    }
    return place;
}

const struct abi_model model_aarch64 = {
    .name = "aarch64",
    .word_size = 8,
    .alignment_64 = 8,
    .long_double_size = 16,
    .long_double_alignment = 16,
};

const struct convention convention_aarch64 = {
    .place_result = place_result,
    .place_argument = place_argument,
    .variadic = {.word_count = ARGUMENT_WORDS,
                 .vector_count = ARGUMENT_VECTORS,
                 .uses_stack = true,
                 .long_double_in_vector = true},
};
