/* The System V AMD64 psABI, "Parameter Passing". */
#include "sysdeps/x86/convention.h"

enum { EIGHTBYTE = 8, XMM_SIZE = 16, ARGUMENT_WORDS = 6, ARGUMENT_VECTORS = 8 };

enum eightbyte_class { NO_CLASS, INTEGER, SSE, SSEUP, X87, X87UP, MEMORY };

struct classes {
    enum eightbyte_class of[2];
};

static const struct classes in_memory = {{MEMORY, MEMORY}};

static enum eightbyte_class merge(enum eightbyte_class a, enum eightbyte_class b)
{
    if (a == b || b == NO_CLASS)
        return a;
    if (a == NO_CLASS)
        return b;
    if (a == MEMORY || b == MEMORY)
        return MEMORY;
    if (a == INTEGER || b == INTEGER)
        return INTEGER;
    return a == X87 || a == X87UP || b == X87 || b == X87UP ? MEMORY : SSE;
}

static enum eightbyte_class class_of_leaf(const struct shape_leaf *leaf, bool upper)
{
    if (leaf->kind == LEAF_INTEGER || (leaf->kind == LEAF_VECTOR && leaf->size < EIGHTBYTE))
        return INTEGER;
    if (leaf->kind == LEAF_X87)
        return upper ? X87UP : X87;
    return upper ? SSEUP : SSE;
}

static struct classes classify(const struct value_shape *shape)
{
    if (shape->size > 2 * EIGHTBYTE || shape->is_packed || shape->by_reference)
        return in_memory;

    struct classes classes = {{NO_CLASS, NO_CLASS}};
    for (size_t i = 0; i < shape->leaf_count; i++) {
        const struct shape_leaf *leaf = &shape->leaves[i];
        uint32_t first = leaf->offset / EIGHTBYTE;
        for (uint32_t at = first; at < 2 && at * EIGHTBYTE < leaf->offset + leaf->size; at++)
            classes.of[at] = merge(classes.of[at], class_of_leaf(leaf, at > first));
    }

    if (classes.of[0] == MEMORY || classes.of[1] == MEMORY ||
        (classes.of[1] == X87UP) != (classes.of[0] == X87))
        return in_memory;
    if (classes.of[1] == SSEUP && classes.of[0] != SSE)
        classes.of[1] = SSE;
    return classes;
}

/* It fills a ymm or zmm register, of which only the xmm part is captured. */
static bool is_wide_vector(const struct value_shape *shape)
{
    return shape->size > XMM_SIZE && shape->leaf_count == 1 && !shape->by_reference &&
           shape->leaves[0].kind == LEAF_VECTOR && shape->leaves[0].size == shape->size;
}

static struct value_place take_registers(struct classes classes, struct place_cursor *cursor)
{
    struct value_place place = {.kind = PLACE_REGISTERS};
    for (uint32_t i = 0; i < 2; i++) {
        struct place_piece piece = {.offset = i * EIGHTBYTE, .size = EIGHTBYTE};
        if (classes.of[i] == INTEGER) {
            piece.bank = BANK_WORDS;
            piece.index = cursor->words++;
        } else if (classes.of[i] == SSE) {
            piece.bank = BANK_VECTORS;
            piece.index = cursor->vectors++;
            if (classes.of[1] == SSEUP)
                piece.size = XMM_SIZE;
        } else {
            continue;
        }
        place.pieces[place.piece_count++] = piece;
    }
    return place;
}

static struct value_place place_result(const struct value_shape *shape, struct place_cursor *cursor)
{
    if (is_wide_vector(shape))
        return (struct value_place){.kind = PLACE_UNKNOWN};
    if (shape->is_complex && shape->leaf_count && shape->leaves[0].kind == LEAF_X87) {
        struct value_place place = place_in_register(BANK_EXTENDED, 0, XMM_SIZE);
        place.pieces[place.piece_count++] =
            (struct place_piece){BANK_EXTENDED, .index = 1, .offset = XMM_SIZE, .size = XMM_SIZE};
        return place;
    }

    struct classes classes = classify(shape);
    if (classes.of[0] == X87)
        return place_in_register(BANK_EXTENDED, 0, XMM_SIZE);
    if (classes.of[0] == MEMORY) {
        /* The address comes as a hidden first argument, and is returned in rax. */
        cursor->words++;
        return place_holding_address(place_in_register(BANK_WORDS, 0, EIGHTBYTE));
    }
    return take_registers(classes, &(struct place_cursor){0});
}

static struct value_place place_argument(const struct value_shape *shape,
                                         struct place_cursor *cursor)
{
    if (shape->by_reference)
        return place_holding_address(cursor->words < ARGUMENT_WORDS
                                         ? place_in_register(BANK_WORDS, cursor->words++, EIGHTBYTE)
                                         : place_on_stack(cursor, EIGHTBYTE, EIGHTBYTE));
    if (is_wide_vector(shape) && cursor->vectors < ARGUMENT_VECTORS) {
        cursor->vectors++;
        return (struct value_place){.kind = PLACE_UNKNOWN};
    }

    struct classes classes = classify(shape);
    if (classes.of[0] != MEMORY && classes.of[0] != X87) {
        struct place_cursor after = *cursor;
        struct value_place place = take_registers(classes, &after);
        if (after.words <= ARGUMENT_WORDS && after.vectors <= ARGUMENT_VECTORS) {
            *cursor = after;
            return place;
        }
    }
    return place_on_stack(cursor, align_up(shape->size, EIGHTBYTE),
                          MAX(shape->alignment, EIGHTBYTE));
}

const struct abi_model model_x86_64 = {
    .name = "x86_64",
    .word_size = 8,
    .alignment_64 = 8,
    .long_double_size = 16,
    .long_double_alignment = 16,
    .long_double_is_x87 = true,
};

const struct convention convention_x86_64 = {
    .place_result = place_result,
    .place_argument = place_argument,
    .variadic = {.word_count = ARGUMENT_WORDS,
                 .vector_count = ARGUMENT_VECTORS,
                 .uses_stack = true},
    .windows = &convention_windows,
};
