#include "sysdeps/unwind.h"

#include "sysdeps/x86/instruction.h"

#include <elf.h>
#include <string.h>
#include <sys/ucontext.h>

enum { STACK_64 = 7, FRAME_64 = 6, COUNT_64 = 16, STACK_32 = 4, FRAME_32 = 5, COUNT_32 = 8 };
enum { CALL_OPCODE = 0xe8, CALL_SIZE = 5, MAX_LEAF_SIZE = 512 };

static bool code_is(struct memory_reader *memory, address_t pc, const char *expected, size_t size)
{
    char code[16];
    return memory_read_all(memory, pc, code, size) && memcmp(code, expected, size) == 0;
}

static bool leave_signal_64(struct memory_reader *memory, address_t *pc, uint64_t *registers)
{
    static const char rt_sigreturn[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
    static const int places[COUNT_64] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                         REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                         REG_R12, REG_R13, REG_R14, REG_R15};
    gregset_t saved;
    if (!code_is(memory, *pc, rt_sigreturn, sizeof rt_sigreturn - 1) ||
        !memory_read_all(memory, registers[STACK_64] + offsetof(ucontext_t, uc_mcontext), saved,
                         sizeof saved))
        return false;
    for (size_t i = 0; i < COUNT_64; i++)
        registers[i] = saved[places[i]];
    *pc = saved[REG_RIP];
    return true;
}

/* Some kernels' 32-bit vDSO has no unwind entries for its two trampolines. */
static bool leave_signal_32(struct memory_reader *memory, address_t *pc, uint64_t *registers)
{
    static const char sigreturn[] = "\x58\xb8\x77\0\0\0\xcd\x80";
    static const char rt_sigreturn[] = "\xb8\xad\0\0\0\xcd\x80";
    enum { SAVED_EAX = 11, SAVED_EIP = 14, CONTEXT_OFFSET = 20 };
    address_t context;
    if (code_is(memory, *pc, sigreturn, sizeof sigreturn - 1))
        context = registers[STACK_32] + 4;
    else if (code_is(memory, *pc, rt_sigreturn, sizeof rt_sigreturn - 1))
        context = memory_read_word(memory, registers[STACK_32] + 8, 4) + CONTEXT_OFFSET;
    else
        return false;
    uint32_t saved[SAVED_EIP + 1];
    if (!memory_read_all(memory, context, saved, sizeof saved))
        return false;
    for (size_t i = 0; i < COUNT_32; i++)
        registers[i] = saved[SAVED_EAX - i];
    *pc = saved[SAVED_EIP];
    return true;
}

/* The top of the stack may hold a stale return address, so it counts only if it follows a call
 * to just before `*pc`. */
static bool leave_leaf(struct memory_reader *memory, address_t *pc, uint64_t *stack, size_t size)
{
    address_t back = memory_read_word(memory, *stack, size);
    uint8_t call[CALL_SIZE];
    if (back < CALL_SIZE || !memory_read_all(memory, back - CALL_SIZE, call, sizeof call) ||
        call[0] != CALL_OPCODE)
        return false;
    int32_t distance;
    memcpy(&distance, call + 1, sizeof distance);
    if (*pc - (back + distance) >= MAX_LEAF_SIZE)
        return false;
    *pc = back;
    *stack += size;
    return true;
}

static bool leave_leaf_64(struct memory_reader *memory, address_t *pc, uint64_t *registers)
{
    return leave_leaf(memory, pc, &registers[STACK_64], 8);
}

static bool leave_leaf_32(struct memory_reader *memory, address_t *pc, uint64_t *registers)
{
    return leave_leaf(memory, pc, &registers[STACK_32], 4);
}

static bool is_register(const struct instruction *instruction, size_t operand, ZydisRegister name)
{
    const ZydisDecodedOperand *it = &instruction->operands[operand];
    return it->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, it->reg.value) == name;
}

/* The prologue ends at the first branch after the frame pointer has been set. */
static bool frame_size(size_t word_size, const uint8_t *bytes, size_t size, uint64_t *total)
{
    struct instruction at;
    bool has_frame = false;
    *total = 0;
    for (struct code code = {bytes, size, 0}; instruction_decode(word_size, &code, &at);
         code = code_after(&code, at.info.length)) {
        ZydisMnemonic mnemonic = at.info.mnemonic;
        bool moves_stack = is_register(&at, 0, ZYDIS_REGISTER_RSP) &&
                           at.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        int64_t amount = moves_stack ? at.operands[1].imm.value.s : 0;
        if (!has_frame)
            has_frame = mnemonic == ZYDIS_MNEMONIC_MOV && is_register(&at, 0, ZYDIS_REGISTER_RBP) &&
                        is_register(&at, 1, ZYDIS_REGISTER_RSP);
        else if (at.info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            break;
        else if (mnemonic == ZYDIS_MNEMONIC_PUSH)
            *total += word_size;
        else if (mnemonic == ZYDIS_MNEMONIC_SUB && amount > 0)
            *total += (uint64_t)amount;
        else if (mnemonic == ZYDIS_MNEMONIC_ADD && amount < 0)
            *total -= (uint64_t)amount;
    }
    return has_frame;
}

const struct unwind_machine *unwind_machine_find(uint16_t machine)
{
    static const struct unwind_machine x86_64 = {
        .word_size = 8,
        .register_count = COUNT_64,
        .pc = COUNT_64,
        .stack_pointer = STACK_64,
        .frame_pointer = FRAME_64,
        .has_libunwind = true,
        .leave_signal = leave_signal_64,
        .leave_leaf = leave_leaf_64,
        .frame_size = frame_size,
    };
    static const struct unwind_machine x86_32 = {
        .word_size = 4,
        .register_count = COUNT_32,
        .pc = COUNT_32,
        .stack_pointer = STACK_32,
        .frame_pointer = FRAME_32,
        .leave_signal = leave_signal_32,
        .leave_leaf = leave_leaf_32,
        .frame_size = frame_size,
    };
    return machine == EM_X86_64 ? &x86_64 : machine == EM_386 ? &x86_32 : NULL;
}
