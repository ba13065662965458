#include "sysdeps/unwind.h"

#include <elf.h>
#include <string.h>
#include <sys/ucontext.h>

enum { STACK_64 = 7, FRAME_64 = 6, COUNT_64 = 16, STACK_32 = 4, FRAME_32 = 5, COUNT_32 = 8 };
enum { CALL_OPCODE = 0xe8, CALL_SIZE = 5, MAX_LEAF_SIZE = 512 };

static bool leave_signal_64(struct memory_reader *memory, address_t *pc, uint64_t *registers)
{
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05};
    static const int places[COUNT_64] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                         REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                         REG_R12, REG_R13, REG_R14, REG_R15};
    uint8_t code[sizeof sigreturn];
    gregset_t saved;
    if (!memory_read_all(memory, *pc, code, sizeof code) ||
        memcmp(code, sigreturn, sizeof code) != 0 ||
        !memory_read_all(memory, registers[STACK_64] + offsetof(ucontext_t, uc_mcontext), saved,
                         sizeof saved))
        return false;
    for (size_t i = 0; i < COUNT_64; i++)
        registers[i] = saved[places[i]];
    *pc = saved[REG_RIP];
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
    };
    static const struct unwind_machine x86_32 = {
        .word_size = 4,
        .register_count = COUNT_32,
        .pc = COUNT_32,
        .stack_pointer = STACK_32,
        .frame_pointer = FRAME_32,
        .leave_leaf = leave_leaf_32,
    };
    return machine == EM_X86_64 ? &x86_64 : machine == EM_386 ? &x86_32 : NULL;
}
