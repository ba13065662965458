/* The parts of patch.h that deal with threads and clocks, not with code. */
#include "sysdeps/aarch64/agent/stub_mask.h"
#include "sysdeps/aarch64/instruction.h"
#include "sysdeps/aarch64/registers.h"
#include "sysdeps/patch.h"

#include <elf.h>
#include <string.h>

enum { STUB_SIZE = 32 };

const long patch_widest_register_set = NT_ARM_SVE;
const char patch_counter_name[] = "arch_sys_counter";
const char patch_vdso_clock_name[] = "__kernel_clock_gettime";

uint64_t patch_read_counter(void)
{
    uint64_t count;
    __asm__ volatile("isb\n\tmrs %0, cntvct_el0\n\tisb" : "=r"(count) : : "memory");
    return count;
}

address_t patch_code_address(uint64_t saved)
{
    return a64_strip(saved);
}

void patch_adapt_agent(void *file, size_t size)
{
    static const uint8_t placeholder[] = {STUB_MASK_PLACEHOLDER};
    address_t highest_user_address = (UINT64_C(1) << 55) - 1;
    uint64_t mask = align_down(a64_strip(highest_user_address), STUB_SIZE);
    for (void *place; (place = memmem(file, size, placeholder, sizeof placeholder));)
        memcpy(place, &mask, sizeof mask);
}

bool patch_set_return_address(pid_t tid, struct registers *registers, address_t address)
{
    a64_edit(registers)->regs[A64_LINK] = address;
    return registers_set(tid, registers);
}

void patch_prepare_call(pid_t tid, struct registers *registers, address_t function, address_t stack,
                        uint64_t first, uint64_t second)
{
    (void)tid;
    a64_registers *r = a64_edit(registers);
    registers_move(registers, function, stack);
    r->regs[0] = first;
    r->regs[1] = second;
    r->regs[A64_FRAME] = r->regs[A64_LINK] = 0;
}
