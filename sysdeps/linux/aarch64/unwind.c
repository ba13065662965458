#include "sysdeps/unwind.h"

#include "sysdeps/aarch64/analysis.h"
#include "sysdeps/aarch64/instruction.h"

#include <elf.h>
#include <signal.h>
#include <string.h>

enum { REGISTERS = 32, MAX_LEAF_SIZE = 512 };

/* The vDSO has no unwind entry for its trampoline. The frame is a siginfo_t and a ucontext_t. */
static bool leave_signal(struct memory_reader *memory, address_t *pc, uint64_t *registers)
{
    uint64_t saved[REGISTERS + 1];
    address_t context = registers[A64_STACK] + sizeof(siginfo_t);
    if (!a64_is_signal_return(memory, *pc) ||
        !memory_read_all(memory, context + offsetof(ucontext_t, uc_mcontext.regs), saved,
                         sizeof saved))
        return false;
    memcpy(registers, saved, REGISTERS * sizeof *saved);
    *pc = saved[REGISTERS];
    return true;
}

/* The link register may be stale, so it counts only if it follows a call to just before `*pc`. */
static bool leave_leaf(struct memory_reader *memory, address_t *pc, uint64_t *registers)
{
    address_t back = a64_strip(registers[A64_LINK]);
    struct a64_instruction call;
    if (!a64_read(memory, back - A64_SIZE, &call) || call.form != A64_CALL ||
        *pc - call.target >= MAX_LEAF_SIZE)
        return false;
    *pc = back;
    return true;
}

/* libunwind before 1.7 fails on the tables of a function that signs its return address. */
const struct unwind_machine *unwind_machine_find(uint16_t machine)
{
    static const struct unwind_machine aarch64 = {
        .word_size = 8,
        .register_count = REGISTERS,
        .pc = REGISTERS,
        .stack_pointer = A64_STACK,
        .frame_pointer = A64_FRAME,
        .leave_signal = leave_signal,
        .leave_leaf = leave_leaf,
        .strip = a64_strip,
    };
    return machine == EM_AARCH64 ? &aarch64 : NULL;
}
