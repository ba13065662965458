#include "sysdeps/x86/displace.h"

#include "sysdeps/x86/instruction.h"

#include <string.h>

enum { JUMP_SIZE = 5, MODRM_OPCODE = 0x38, MODRM_JUMP = 0x20 };

struct writer {
    struct displaced *out;
    const struct instruction *instruction;
    const uint8_t *bytes; /* of the instruction */
    address_t destination;
    bool too_far;
};

static address_t here(const struct writer *writer)
{
    return writer->destination + writer->out->size;
}

static uint8_t *put(struct writer *writer, const void *bytes, size_t size)
{
    uint8_t *at = memcpy(writer->out->code + writer->out->size, bytes, size);
    writer->out->size += size;
    return at;
}

static void mark(struct writer *writer, address_t pc, size_t pushed)
{
    struct displaced *out = writer->out;
    out->marks[out->mark_count++] = (struct displaced_mark){out->size, (uint8_t)pushed, pc};
}

/* Makes the 32-bit field of the instruction just written lead to `target`. */
static void aim(struct writer *writer, uint8_t *field, address_t target)
{
    int64_t distance = (int64_t)(target - here(writer));
    int32_t narrow = (int32_t)distance;
    writer->too_far |= writer->instruction->word == 8 && narrow != distance;
    memcpy(field, &narrow, sizeof narrow);
}

static void put_jump(struct writer *writer, address_t target)
{
    aim(writer, put(writer, "\xe9\0\0\0", JUMP_SIZE) + 1, target);
}

/* Ends the code on a path on which the instruction is done. */
static void leave_to(struct writer *writer, address_t pc)
{
    mark(writer, pc, 0);
    put_jump(writer, pc);
}

static uint8_t *put_copy(struct writer *writer)
{
    const struct instruction *instruction = writer->instruction;
    uint8_t *copy = put(writer, writer->bytes, instruction->info.length);
    address_t operand;
    if (instruction_rip_operand(instruction, &operand))
        aim(writer, copy + instruction->info.raw.disp.offset, operand);
    return copy;
}

/* jcc, jrcxz, loop and xbegin: the copy branches over one jump, to a second one. */
static void write_branch(struct writer *writer, address_t target)
{
    const ZydisDecodedInstruction *info = &writer->instruction->info;
    uint8_t *distance = put_copy(writer) + info->raw.imm[0].offset;
    memset(distance, 0, info->raw.imm[0].size / 8);
    *distance = JUMP_SIZE;
    leave_to(writer, writer->instruction->next);
    leave_to(writer, target);
}

/* The jump that an indirect call makes, once the return address has been pushed. */
static bool put_indirect_jump(struct writer *writer)
{
    const struct instruction *instruction = writer->instruction;
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    size_t modrm = instruction->info.raw.modrm.offset;
    bool in_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
    ZydisRegister base = in_memory ? operand->mem.base : operand->reg.value;
    if (base != ZYDIS_REGISTER_RSP && base != ZYDIS_REGISTER_ESP) {
        uint8_t *copy = put_copy(writer);
        copy[modrm] = (copy[modrm] & ~MODRM_OPCODE) | MODRM_JUMP;
        return true;
    }

    /* The push has moved the stack pointer, and overwritten the word below it. */
    int64_t offset = in_memory ? operand->mem.disp.value : -1;
    if (offset < 0 || offset > INT32_MAX - 8 || modrm + 6 > X86_LONGEST)
        return false;
    int32_t moved = (int32_t)(offset + (int64_t)instruction->word);
    put(writer, writer->bytes, modrm + 2)[modrm] = 0x84 | MODRM_JUMP; /* SIB, 32-bit offset */
    put(writer, &moved, sizeof moved);
    return true;
}

/* The callee must see the true return address, so a call becomes a push and a jump. */
static bool write_call(struct writer *writer)
{
    const struct instruction *instruction = writer->instruction;
    bool wide = instruction->word == 8;
    uint8_t *push = wide ? put(writer, "\xff\x35\0\0\0", 6) + 2 : put(writer, "\x68\0\0\0", 5) + 1;
    size_t pushed_at = writer->out->size;

    address_t target;
    if (instruction_target(instruction, &target)) {
        leave_to(writer, target);
    } else {
        mark(writer, instruction->address, instruction->word);
        if (!put_indirect_jump(writer))
            return false;
    }

    uint32_t field = wide ? (uint32_t)(writer->out->size - pushed_at) : (uint32_t)instruction->next;
    memcpy(push, &field, sizeof field);
    if (wide)
        put(writer, &instruction->next, sizeof instruction->next);
    writer->out->is_call = true;
    return true;
}

static bool is_refused(const struct instruction *instruction)
{
    const ZydisDecodedInstruction *info = &instruction->info;
    address_t address;
    bool relative = info->raw.imm[0].is_relative;
    bool branches = relative || info->meta.category == ZYDIS_CATEGORY_CALL;
    return info->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
           info->mnemonic == ZYDIS_MNEMONIC_SYSENTER || /* returns to a fixed place */
           info->mnemonic == ZYDIS_MNEMONIC_INT3 ||
           /* Processors disagree on 16-bit branches. With REX.W, 0x66 is padding. */
           (branches && (info->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE) && !info->raw.rex.W) ||
           (instruction_rip_operand(instruction, &address) && info->address_width != 64);
}

static bool does_nothing(const ZydisDecodedInstruction *info)
{
    return info->mnemonic == ZYDIS_MNEMONIC_NOP || info->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
           info->mnemonic == ZYDIS_MNEMONIC_ENDBR32;
}

/* The word that `jmp *word` reads, if no register decides on it; else 0. */
static address_t fixed_jump_slot(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    address_t destination;
    if (instruction->info.mnemonic != ZYDIS_MNEMONIC_JMP ||
        operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE ||
        (operand->mem.base != ZYDIS_REGISTER_NONE && operand->mem.base != ZYDIS_REGISTER_RIP))
        return 0;
    const struct registers unused = {{0}};
    return instruction_operand_address(instruction, operand, &unused, &destination) ? destination
                                                                                    : 0;
}

enum displace_result x86_displace(const struct abi *abi, const struct code *code,
                                  address_t destination, struct displaced *displaced)
{
    size_t word = abi_word(abi);
    struct instruction instruction;
    *displaced = (struct displaced){0};
    if (!instruction_decode(word, code, &instruction) || is_refused(&instruction))
        return DISPLACE_REFUSED;

    const ZydisDecodedInstruction *info = &instruction.info;
    address_t target = 0;
    bool relative = instruction_target(&instruction, &target);
    if (does_nothing(info) || (relative && info->mnemonic == ZYDIS_MNEMONIC_JMP)) {
        displaced->jump_to = relative ? target : instruction.next;
        return displaced->jump_to ? DISPLACE_DONE : DISPLACE_REFUSED;
    }

    struct writer writer = {displaced, &instruction, code->bytes, destination, false};
    mark(&writer, instruction.address, 0);
    if (info->mnemonic == ZYDIS_MNEMONIC_CALL) {
        if (!write_call(&writer))
            return DISPLACE_REFUSED;
    } else if (relative) {
        write_branch(&writer, target);
    } else {
        put_copy(&writer);
        leave_to(&writer, instruction.next);
        displaced->jump_through = fixed_jump_slot(&instruction);
        displaced->is_syscall =
            info->mnemonic == ZYDIS_MNEMONIC_SYSCALL || info->mnemonic == ZYDIS_MNEMONIC_INT;
    }
    return writer.too_far ? DISPLACE_TOO_FAR : DISPLACE_DONE;
}
