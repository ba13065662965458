/* What an instruction does with data, as far as it takes to follow arguments through a prologue and
 * to tell whether a result is used. Registers have their DWARF numbers. */
#pragma once

#include "sysdeps/abi.h"

enum { MOVE_REGISTERS = 96, MOVE_REGISTER_SIZE = 16, MAX_MOVES = 16, MAP_WORDS = 12 };

struct move_operand {
    bool in_memory; /* at `offset` from where the register points; else `offset` bytes into it */
    uint8_t number;
    int32_t offset;
};

enum move_kind {
    MOVE_COPY,    /* `size` bytes; the rest of a register that is written becomes unknown */
    MOVE_MERGE,   /* the same, but the rest stays */
    MOVE_ADD,     /* register `to` is register `from` plus `from.offset` */
    MOVE_CLOBBER, /* `to` gets some other value */
    MOVE_READ,    /* `from` goes into some other value; `size` is 0 if it is not known */
};

struct move {
    enum move_kind kind;
    struct move_operand to, from;
    uint8_t size;
};

enum move_flow { FLOW_NEXT, FLOW_CALL, FLOW_RETURN, FLOW_ELSEWHERE };

struct moves {
    uint8_t length; /* of the instruction */
    enum move_flow flow;
    bool has_effect; /* it is worth running even if no register that it writes is used */
    size_t count;
    struct move items[MAX_MOVES]; /* in the order that they happen */
};

struct register_map {
    uint8_t stack_pointer, frame_pointer, first_vector;
    uint8_t return_address_size; /* on the stack at entry */

    /* The register in each word of struct capture_registers. The agent fills only the first
     * `common_words` at entry, so the rest serve code that it never patches. */
    uint8_t entry_words[MAP_WORDS], result_words[MAP_WORDS];
    uint8_t word_count, common_words;

    /* Go's register convention. */
    uint8_t go_words[16], go_word_count, go_vector_count;
    uint8_t go_stack_offset; /* of its first stack argument, from where C has it */
};

struct move_reader {
    struct register_map registers;
    bool (*decode)(const struct code *code, struct moves *moves);

    /* Finds the next direct call of or jump to `target`, and leaves `code` just after it. */
    bool (*find_transfer)(struct code *code, address_t target, bool *is_call);
};

static inline struct move_operand move_register(unsigned number)
{
    return (struct move_operand){.number = (uint8_t)number};
}

static inline struct move_operand move_memory(unsigned base, int64_t offset)
{
    return (struct move_operand){true, (uint8_t)base, (int32_t)offset};
}

static inline void moves_add(struct moves *moves, enum move_kind kind, struct move_operand to,
                             struct move_operand from, unsigned size)
{
    if (moves->count < MAX_MOVES)
        moves->items[moves->count++] = (struct move){kind, to, from, (uint8_t)size};
    else
        moves->flow = FLOW_ELSEWHERE;
}

static inline void moves_add_sum(struct moves *moves, unsigned to, unsigned from, int64_t addend)
{
    moves_add(moves, MOVE_ADD, move_register(to),
              (struct move_operand){false, (uint8_t)from, (int32_t)addend}, 0);
}

static inline void moves_add_read(struct moves *moves, unsigned number)
{
    moves_add(moves, MOVE_READ, move_register(0), move_register(number), 0);
}

static inline void moves_add_clobber(struct moves *moves, struct move_operand to, unsigned size)
{
    moves_add(moves, MOVE_CLOBBER, to, move_register(0), size);
}

static inline struct code code_skip(const struct code *code, size_t size)
{
    size = MIN(size, code->size);
    return (struct code){code->bytes + size, code->size - size, code->address + size};
}
