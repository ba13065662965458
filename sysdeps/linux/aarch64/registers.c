#include "sysdeps/aarch64/registers.h"

#include "sysdeps/aarch64/instruction.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

_Static_assert(sizeof(a64_registers) <= sizeof(struct registers), "room for the registers");

enum { GENERAL_REGISTERS = 32, GO_TEMPORARY = 27 };

/* PSTATE.BTYPE: the thread has come by an indirect branch, and must find a landing pad. */
enum { BRANCH_TYPE = 3 << 10 };

/* A hardware breakpoint that is enabled, for user code, on all four bytes of an instruction. */
enum { WATCH_CONTROL = 1 | 2 << 1 | 0xf << 5 };

bool a64_get_set(pid_t tid, unsigned set, void *to, size_t size)
{
    return ptrace(PTRACE_GETREGSET, tid, (long)set, &(struct iovec){to, size}) == 0;
}

bool a64_put_set(pid_t tid, unsigned set, const void *from, size_t size)
{
    return ptrace(PTRACE_SETREGSET, tid, (long)set, &(struct iovec){(void *)from, size}) == 0;
}

bool registers_get(pid_t tid, struct registers *registers)
{
    return a64_get_set(tid, NT_PRSTATUS, registers->raw, sizeof(a64_registers));
}

bool registers_set(pid_t tid, const struct registers *registers)
{
    return a64_put_set(tid, NT_PRSTATUS, registers->raw, sizeof(a64_registers));
}

bool registers_set_pc_only(pid_t tid, const struct registers *registers)
{
    return registers_set(tid, registers);
}

bool registers_get_vectors(pid_t tid, uint8_t vectors[8][16], uint8_t extended[2][16])
{
    (void)extended;
    return a64_get_set(tid, NT_PRFPREG, vectors, sizeof(uint8_t[8][16]));
}

bool registers_replace_syscall(pid_t tid, long number)
{
    return a64_put_set(tid, NT_ARM_SYSTEM_CALL, &(int){(int)number}, sizeof(int));
}

address_t registers_pc(const struct registers *registers)
{
    return a64_view(registers)->pc;
}

address_t registers_stack(const struct registers *registers)
{
    return a64_view(registers)->sp;
}

void registers_move(struct registers *registers, address_t pc, address_t stack)
{
    a64_registers *r = a64_edit(registers);
    r->pc = pc;
    r->sp = stack;
    r->pstate &= ~(uint64_t)BRANCH_TYPE;
}

/* Go comes back from preempting a goroutine through its temporary register. */
uint64_t registers_hash(const struct registers *registers)
{
    uint64_t hash = 0;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        if (number != GO_TEMPORARY)
            hash = hash_mix(hash, a64_register(registers, number));
    return hash;
}

/* The start of the kernel's struct user_hwdebug_state. */
struct watch_state {
    uint32_t info, padding;
    struct {
        uint64_t address;
        uint32_t control, padding;
    } watches[WATCHES];
};

/* A processor may have as few as two, and the kernel refuses to hear of more than it has. */
bool registers_watch(pid_t tid, const address_t addresses[WATCHES])
{
    struct watch_state state = {0};
    if (!a64_get_set(tid, NT_ARM_HW_BREAK, &state, offsetof(struct watch_state, watches)))
        return false;
    size_t room = MIN(state.info & 0xff, WATCHES), used = 0;
    for (size_t i = 0; i < WATCHES; i++) {
        if (!addresses[i])
            continue;
        if (used == room)
            return false;
        state.watches[used].address = addresses[i];
        state.watches[used++].control = WATCH_CONTROL;
    }
    return a64_put_set(tid, NT_ARM_HW_BREAK, &state,
                       offsetof(struct watch_state, watches) + room * sizeof *state.watches);
}

bool registers_pass_watch(pid_t tid)
{
    (void)tid;
    return false;
}

bool registers_set_return_address(pid_t tid, struct registers *registers, address_t address)
{
    a64_edit(registers)->regs[A64_LINK] = address;
    return registers_set(tid, registers);
}

address_t registers_strip_signature(uint64_t saved)
{
    return a64_strip(saved);
}

/* For the length of the stop, the kernel says which in x7. */
bool registers_at_syscall_exit(const struct registers *registers, bool has_entered)
{
    (void)has_entered;
    return a64_register(registers, 7) != 0;
}
