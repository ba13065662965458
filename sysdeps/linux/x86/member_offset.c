#include "sysdeps/member_offset.h"

#include "sysdeps/x86/instruction.h"

enum { MAX_OFFSET = 1 << 16 };

/* A set of general registers. */
static unsigned bit_of(ZydisRegister name)
{
    int number = instruction_register_number(name);
    return number < 0 ? 0 : 1U << number;
}

static bool is_argument(const ZydisDecodedOperand *operand, unsigned holders)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return bit_of(operand->reg.value) & holders;
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           bit_of(operand->mem.base) & (bit_of(ZYDIS_REGISTER_RSP) | bit_of(ZYDIS_REGISTER_RBP));
}

static int64_t offset_in(const struct instruction *instruction, unsigned holders)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_NOP)
        return 0;
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_ADD &&
        operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER && is_argument(&operands[0], holders) &&
        operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return operands[1].imm.value.s;
    for (size_t i = 0; i < instruction->info.operand_count_visible; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY && bit_of(operands[i].mem.base) & holders)
            return operands[i].mem.disp.value;
    return 0;
}

uint32_t member_offset(const struct abi *abi, const struct code *getter)
{
    size_t word = abi_word(abi);
    unsigned holders = word == 8 ? bit_of(ZYDIS_REGISTER_RDI) : 0;
    struct instruction instruction;
    for (struct code code = *getter; instruction_decode(word, &code, &instruction);
         code = code_after(&code, instruction.info.length)) {
        int64_t offset = offset_in(&instruction, holders);
        if (offset)
            return offset > 0 && offset < MAX_OFFSET ? (uint32_t)offset : 0;
        const ZydisDecodedOperand *target = &instruction.operands[0];
        if (!instruction.info.operand_count_visible ||
            target->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(target->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        bool copies = instruction.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
                      is_argument(&instruction.operands[1], holders);
        holders =
            copies ? holders | bit_of(target->reg.value) : holders & ~bit_of(target->reg.value);
    }
    return 0;
}
