#include "sysdeps/x86/registers.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>

_Static_assert(sizeof(x86_registers) <= sizeof(struct registers), "room for the registers");

enum { GENERAL_REGISTERS = 16, DEBUG_CONTROL = 7 };

bool registers_get(pid_t tid, struct registers *registers)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, registers->raw) == 0;
}

bool registers_set(pid_t tid, const struct registers *registers)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, registers->raw) == 0;
}

bool registers_set_pc_only(pid_t tid, const struct registers *registers)
{
    return ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rip), registers_pc(registers)) ==
           0;
}

bool registers_get_vectors(pid_t tid, uint8_t vectors[8][16], uint8_t extended[2][16])
{
    struct user_fpregs_struct all;
    if (ptrace(PTRACE_GETFPREGS, tid, NULL, &all) != 0)
        return false;
    memcpy(vectors, all.xmm_space, sizeof(uint8_t[8][16]));
    memcpy(extended, all.st_space, sizeof(uint8_t[2][16]));
    return true;
}

address_t registers_pc(const struct registers *registers)
{
    return x86_view(registers)->rip;
}

address_t registers_stack(const struct registers *registers)
{
    return x86_view(registers)->rsp;
}

void registers_move(struct registers *registers, address_t pc, address_t stack)
{
    x86_edit(registers)->rip = pc;
    x86_edit(registers)->rsp = stack;
}

uint64_t x86_register(const struct registers *registers, unsigned number)
{
    const x86_registers *r = x86_view(registers);
    const uint64_t values[GENERAL_REGISTERS] = {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp,
                                                r->rsi, r->rdi, r->r8,  r->r9,  r->r10, r->r11,
                                                r->r12, r->r13, r->r14, r->r15};
    return values[number % GENERAL_REGISTERS];
}

uint64_t registers_hash(const struct registers *registers)
{
    uint64_t hash = 0;
    for (unsigned number = 0; number < GENERAL_REGISTERS; number++)
        hash = hash_mix(hash, x86_register(registers, number));
    return hash;
}

static bool set_debug_register(pid_t tid, size_t number, uint64_t value)
{
    size_t offset = offsetof(struct user, u_debugreg) + number * sizeof value;
    return ptrace(PTRACE_POKEUSER, tid, offset, value) == 0;
}

bool registers_watch(pid_t tid, const address_t addresses[WATCHES])
{
    uint64_t enabled = 0;
    for (size_t i = 0; i < WATCHES; i++) {
        if (!addresses[i])
            continue;
        if (!set_debug_register(tid, i, addresses[i]))
            return false;
        enabled |= UINT64_C(1) << (2 * i);
    }
    return set_debug_register(tid, DEBUG_CONTROL, enabled);
}

/* The kernel has set the resume flag already. */
bool registers_pass_watch(pid_t tid)
{
    (void)tid;
    return true;
}

bool registers_set_return_address(pid_t tid, struct registers *registers, address_t address)
{
    return ptrace(PTRACE_POKEDATA, tid, registers_stack(registers), address) == 0;
}

bool registers_replace_syscall(pid_t tid, long number)
{
    return ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, orig_rax), number) == 0;
}

address_t registers_strip_signature(uint64_t saved)
{
    return saved;
}

/* The kernel enters every call with this result. */
bool registers_at_syscall_exit(const struct registers *registers, bool has_entered)
{
    return has_entered || (int64_t)x86_view(registers)->rax != -ENOSYS;
}
