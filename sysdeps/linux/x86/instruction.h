/* Decoding of x86 instructions. `word` is 8 for 64-bit code and 4 for 32-bit code. */
#pragma once

#include "sysdeps/abi.h"

#include <Zydis/Zydis.h>

enum { X86_LONGEST = 15 };

struct instruction {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    address_t address, next;
    size_t word;
};

bool instruction_decode(size_t word, const struct code *code, struct instruction *instruction);

/* Quicker: leaves the operands out. */
bool instruction_skim(size_t word, const struct code *code, struct instruction *instruction);

bool instruction_read(size_t word, struct memory_reader *memory, address_t address,
                      struct instruction *instruction);

/* Where a relative jump or call leads; false for other instructions. Needs no operands. */
bool instruction_target(const struct instruction *instruction, address_t *target);

/* The address that a RIP-relative operand means; false if it has none. Needs no operands. */
bool instruction_rip_operand(const struct instruction *instruction, address_t *address);

/* The number of the general register that holds `name`, or -1. */
int instruction_register_number(ZydisRegister name);

/* The address that a memory operand means; false if it has a segment base. */
bool instruction_operand_address(const struct instruction *instruction,
                                 const ZydisDecodedOperand *operand,
                                 const struct registers *registers, address_t *address);

static inline address_t word_truncate(size_t word, uint64_t value)
{
    return word == 4 ? (uint32_t)value : value;
}

static inline struct code code_after(const struct code *code, size_t skipped)
{
    return (struct code){code->bytes + skipped, code->size - skipped, code->address + skipped};
}

/* Is it a return, or a jump without a condition? */
bool instruction_ends_flow(const struct instruction *instruction);
