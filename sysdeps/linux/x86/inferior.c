#include "sysdeps/inferior.h"
#include "sysdeps/x86/registers.h"

#include <elf.h>

enum { DIRECTION_FLAG = 1 << 10 };

const long inferior_widest_register_set = NT_X86_XSTATE;

void inferior_prepare_call(struct registers *registers, address_t function, address_t stack,
                           uint64_t first, uint64_t second)
{
    x86_registers *r = x86_edit(registers);
    r->rip = function;
    r->rsp = stack - sizeof(address_t);
    r->rdi = first;
    r->rsi = second;
    r->rax = 0;
    r->orig_rax = UINT64_MAX;
    r->eflags &= ~(uint64_t)DIRECTION_FLAG;
}
