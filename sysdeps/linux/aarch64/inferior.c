#include "sysdeps/inferior.h"
#include "sysdeps/aarch64/instruction.h"
#include "sysdeps/aarch64/registers.h"

#include <elf.h>

const long inferior_widest_register_set = NT_ARM_SVE;

void inferior_prepare_call(struct registers *registers, address_t function, address_t stack,
                           uint64_t first, uint64_t second)
{
    a64_registers *r = a64_edit(registers);
    registers_move(registers, function, stack);
    r->regs[0] = first;
    r->regs[1] = second;
    r->regs[A64_FRAME] = r->regs[A64_LINK] = 0;
}
