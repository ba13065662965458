/* The parts of patch.h that deal with threads and clocks, not with code. */
#include "sysdeps/patch.h"
#include "sysdeps/x86/registers.h"

#include <elf.h>
#include <sys/ptrace.h>

enum { DIRECTION_FLAG = 1 << 10 };

const long patch_widest_register_set = NT_X86_XSTATE;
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

void patch_adapt_agent(void *file, size_t size)
{
    (void)file, (void)size;
}

bool patch_set_return_address(pid_t tid, struct registers *registers, address_t address)
{
    return ptrace(PTRACE_POKEDATA, tid, registers_stack(registers), address) == 0;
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
