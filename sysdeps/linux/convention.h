/* Calling conventions: where a function finds its arguments and leaves its result. */
#pragma once

#include "base/abi_model.h"

enum {
    SHAPE_MAX_FLAT_SIZE = 64, /* no convention spreads a larger value over registers */
    SHAPE_MAX_LEAVES = 128,
    PLACE_MAX_PIECES = 12,
    PLACE_MAX_SIZE = 96, /* of a value in pieces */
};

enum leaf_kind {
    LEAF_INTEGER, /* or a pointer */
    LEAF_REAL,    /* IEEE, of 4, 8 or 16 bytes */
    LEAF_X87,
    LEAF_VECTOR,
};

struct shape_leaf {
    enum leaf_kind kind;
    uint32_t offset, size;
};

/* What a convention needs to know of a type. */
struct value_shape {
    uint32_t size, alignment;
    bool is_aggregate; /* a struct, a union, a complex number, or an array that is no vector */
    bool is_complex;
    bool is_packed;    /* some leaf is not at its natural alignment */
    bool by_reference; /* a C++ object that must not be moved */

    /* The scalars in it, which overlap in a union. None beyond SHAPE_MAX_FLAT_SIZE. */
    size_t leaf_count;
    struct shape_leaf leaves[SHAPE_MAX_LEAVES];
};

/* Registers are numbered as the header of each architecture says. */
enum register_bank { BANK_WORDS, BANK_VECTORS, BANK_EXTENDED, BANK_STACK };

/* The low `size` bytes of a register are those at `offset` in the value. A real that is alone in
 * an extended register has that register's format, whatever its type. On the stack, `index` is an
 * offset. */
struct place_piece {
    enum register_bank bank;
    uint32_t index, offset, size;
};

enum place_kind {
    PLACE_UNKNOWN, /* in a register that is not captured */
    PLACE_REGISTERS,
    PLACE_STACK,
    PLACE_CONSTANT,
};

struct value_place {
    enum place_kind kind;
    bool holds_address; /* of the value, not the value itself */
    bool at_entry;      /* a result's address is in this place at entry only */
    uint32_t stack_offset;
    uint64_t constant;
    size_t piece_count;
    struct place_piece pieces[PLACE_MAX_PIECES];
};

/* The registers and the bytes of stack that are used up. All zeroes before the result. */
struct place_cursor {
    uint32_t words, vectors, stack;
};

/* An unnamed integer or pointer takes the next word register, and a double the next vector
 * register. When those run out it takes whole words of the stack. */
struct variadic_rules {
    uint8_t word_count, vector_count;
    bool uses_stack;
    bool long_double_in_vector; /* else always on the stack */
};

/* Place the result first, void included, then each named argument in turn. */
struct convention {
    struct value_place (*place_result)(const struct value_shape *shape,
                                       struct place_cursor *cursor);
    struct value_place (*place_argument)(const struct value_shape *shape,
                                         struct place_cursor *cursor);
    struct variadic_rules variadic;
    const struct convention *windows; /* that of a function with the attribute ms_abi, or NULL */

    /* In place of the stack's address there is a bit for each word that could not be read. */
    bool marks_unread_words;
};

/* System calls, USDT probes and variables: each value is one word. */
extern const struct convention convention_words, convention_usdt;

/* For those who define a convention. */

struct value_place place_in_register(enum register_bank bank, uint32_t index, uint32_t size);

/* Takes `size` bytes, from the next multiple of `alignment`. */
struct value_place place_on_stack(struct place_cursor *cursor, uint32_t size, uint32_t alignment);

struct value_place place_holding_address(struct value_place place);
