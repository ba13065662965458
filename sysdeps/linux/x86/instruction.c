#include "sysdeps/x86/instruction.h"

#include "sysdeps/x86/registers.h"

static bool decode(size_t word, const struct code *code, bool with_operands,
                   struct instruction *out)
{
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    if (word == 8)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, &context, code->bytes, code->size, &out->info)))
        return false;
    out->address = code->address;
    out->next = code->address + out->info.length;
    out->word = word;
    return !with_operands ||
           ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &out->info, out->operands,
                                                   out->info.operand_count));
}

bool instruction_decode(size_t word, const struct code *code, struct instruction *instruction)
{
    return decode(word, code, true, instruction);
}

bool instruction_skim(size_t word, const struct code *code, struct instruction *instruction)
{
    return decode(word, code, false, instruction);
}

bool instruction_read(size_t word, struct memory_reader *memory, address_t address,
                      struct instruction *instruction)
{
    uint8_t bytes[X86_LONGEST];
    struct code code = {bytes, memory->read(memory, address, bytes, sizeof bytes), address};
    return instruction_decode(word, &code, instruction);
}

bool instruction_target(const struct instruction *instruction, address_t *target)
{
    if (!instruction->info.raw.imm[0].is_relative)
        return false;
    *target = word_truncate(instruction->word,
                            instruction->next + (uint64_t)instruction->info.raw.imm[0].value.s);
    return true;
}

bool instruction_rip_operand(const struct instruction *instruction, address_t *address)
{
    const ZydisDecodedInstruction *info = &instruction->info;
    if (instruction->word != 8 || !(info->attributes & ZYDIS_ATTRIB_HAS_MODRM) ||
        info->raw.modrm.mod != 0 || info->raw.modrm.rm != 5 || info->raw.disp.size != 32)
        return false;
    *address = instruction->next + (uint64_t)info->raw.disp.value;
    return true;
}

int instruction_register_number(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? (int)(whole - ZYDIS_REGISTER_RAX)
               : -1;
}

static uint64_t value_of(const struct registers *registers, ZydisRegister name)
{
    int number = instruction_register_number(name);
    return number < 0 ? 0 : x86_register(registers, (unsigned)number);
}

bool instruction_operand_address(const struct instruction *instruction,
                                 const ZydisDecodedOperand *operand,
                                 const struct registers *registers, address_t *address)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.segment == ZYDIS_REGISTER_FS ||
        operand->mem.segment == ZYDIS_REGISTER_GS)
        return false;
    if (instruction_rip_operand(instruction, address))
        return true;
    uint64_t sum = value_of(registers, operand->mem.base) + (uint64_t)operand->mem.disp.value +
                   value_of(registers, operand->mem.index) * operand->mem.scale;
    *address = word_truncate(instruction->info.address_width / 8, sum);
    return true;
}

bool instruction_ends_flow(const struct instruction *instruction)
{
    return instruction->info.meta.category == ZYDIS_CATEGORY_RET ||
           instruction->info.mnemonic == ZYDIS_MNEMONIC_JMP;
}
