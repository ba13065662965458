/* The parts of patch.h that deal with threads and clocks, not with code. */
#include "base/alloc.h"
#include "sysdeps/patch.h"
#include "sysdeps/x86/registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { STATE_ROOM = 32 * 1024, DIRECTION_FLAG = 1 << 10 };

const char patch_counter_name[] = "tsc";
const char patch_vdso_clock_name[] = "__vdso_clock_gettime";

uint64_t patch_read_counter(void)
{
    __builtin_ia32_lfence();
    uint64_t count = __builtin_ia32_rdtsc();
    __builtin_ia32_lfence();
    return count;
}

address_t patch_code_address(uint64_t saved)
{
    return saved;
}

bool patch_set_return_address(pid_t tid, struct registers *registers, address_t address)
{
    return ptrace(PTRACE_POKEDATA, tid, registers_stack(registers), address) == 0;
}

struct saved_state {
    long kind;
    struct iovec extent;
    uint8_t bytes[STATE_ROOM];
};

struct saved_state *patch_save_state(pid_t tid)
{
    static const long kinds[] = {NT_X86_XSTATE, NT_PRFPREG};
    struct saved_state *state = NEW(struct saved_state);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        state->kind = kinds[i];
        state->extent = (struct iovec){state->bytes, sizeof state->bytes};
        if (ptrace(PTRACE_GETREGSET, tid, state->kind, &state->extent) == 0)
            return state;
    }
    free(state);
    return NULL;
}

void patch_restore_state(pid_t tid, struct saved_state *state)
{
    ptrace(PTRACE_SETREGSET, tid, state->kind, &state->extent);
    free(state);
}

void patch_prepare_call(pid_t tid, struct registers *registers, address_t function, address_t stack,
                        uint64_t first, uint64_t second)
{
    (void)tid;
    x86_registers *r = x86_edit(registers);
    r->rip = function;
    r->rsp = stack - sizeof(address_t);
    r->rdi = first;
    r->rsi = second;
    r->rax = 0;
    r->orig_rax = UINT64_MAX;
    r->eflags &= ~(uint64_t)DIRECTION_FLAG;
}
