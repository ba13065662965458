#include "sysdeps/convention.h"

enum { WORD_SIZE = 8, WORD_COUNT = 12 };

struct value_place place_in_register(enum register_bank bank, uint32_t index, uint32_t size)
{
    return (struct value_place){
        .kind = PLACE_REGISTERS,
        .piece_count = 1,
        .pieces = {{.bank = bank, .index = index, .size = size}},
    };
}

struct value_place place_on_stack(struct place_cursor *cursor, uint32_t size, uint32_t alignment)
{
    uint32_t offset = align_up(cursor->stack, alignment);
    cursor->stack = offset + size;
    return (struct value_place){.kind = PLACE_STACK, .stack_offset = offset};
}

struct value_place place_holding_address(struct value_place place)
{
    place.holds_address = true;
    return place;
}

static struct value_place place_in_word(const struct value_shape *shape, uint32_t index)
{
    if (shape->size > WORD_SIZE || index >= WORD_COUNT)
        return (struct value_place){.kind = PLACE_UNKNOWN};
    return place_in_register(BANK_WORDS, index, shape->size);
}

static struct value_place place_word_result(const struct value_shape *shape,
                                            struct place_cursor *cursor)
{
    (void)cursor;
    return place_in_word(shape, 0);
}

static struct value_place place_word_argument(const struct value_shape *shape,
                                              struct place_cursor *cursor)
{
    return place_in_word(shape, cursor->words++);
}

const struct convention convention_words = {
    .place_result = place_word_result,
    .place_argument = place_word_argument,
    .variadic = {.word_count = WORD_COUNT},
};

const struct convention convention_usdt = {
    .place_result = place_word_result,
    .place_argument = place_word_argument,
    .variadic = {.word_count = WORD_COUNT},
    .marks_unread_words = true,
};
