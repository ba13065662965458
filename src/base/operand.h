/* An operand of an instruction, as a USDT probe names its arguments. Freestanding. */
#pragma once

#include "base/memory.h"

/* The most general registers of any machine, the stack pointer included. */
enum { OPERAND_REGISTERS = 32 };

/* All zeroes adds nothing. */
struct operand_term {
    uint8_t number; /* of a register, as instructions encode it */
    uint8_t shift;  /* to the right */
    bool is_narrow; /* only 32 bits count, */
    bool is_signed; /* with a sign */
    uint32_t factor;
};

struct operand {
    uint64_t constant;
    struct operand_term terms[2];
    bool is_in_memory; /* at the sum of the rest */

    /* Of its value. */
    uint8_t size;
    bool is_signed;
};

static inline uint64_t operand_sum(const struct operand *operand, const uint64_t *registers)
{
    uint64_t sum = operand->constant;
    for (size_t i = 0; i < COUNT_OF(operand->terms); i++) {
        const struct operand_term *term = &operand->terms[i];
        uint64_t value = registers[term->number] >> term->shift;
        if (term->is_narrow)
            value = term->is_signed ? (uint64_t)(int32_t)value : (uint32_t)value;
        sum += value * term->factor;
    }
    return sum;
}

static inline uint64_t operand_extend(const struct operand *operand, uint64_t value)
{
    unsigned unused = 64 - 8U * operand->size;
    value <<= unused;
    return operand->is_signed ? (uint64_t)((int64_t)value >> unused) : value >> unused;
}

/* Of one in memory, `size` bytes are read. */
static inline bool operand_evaluate(const struct operand *operand, size_t size,
                                    const uint64_t *registers, struct memory_reader *memory,
                                    uint64_t *value)
{
    uint64_t sum = operand_sum(operand, registers);
    *value = operand->is_in_memory ? 0 : sum;
    return !operand->is_in_memory ||
           (size <= sizeof *value && memory->read(memory, sum, value, size) == size);
}
