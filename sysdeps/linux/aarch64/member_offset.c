#include "sysdeps/member_offset.h"

#include "sysdeps/aarch64/instruction.h"

uint32_t member_offset(const struct abi *abi, const struct code *getter)
{
    (void)abi;
    uint32_t holders = 1; /* the set of registers that have the argument */
    struct a64_instruction each;
    for (size_t i = 0; a64_at(getter, i, &each); i++) {
        bool from_argument = holders >> each.n & 1;
        /* ldr, ldrb, ldrh or ldrsw, with an unsigned offset */
        bool loads = (each.word & 0x3f000000) == 0x39000000 && a64_bits(each.word, 22, 2);
        if (loads && from_argument)
            return a64_bits(each.word, 10, 12) << a64_bits(each.word, 30, 2);
        if (each.form == A64_ADD_IMMEDIATE && from_argument)
            return each.immediate > 0 ? (uint32_t)each.immediate : 0;
        if ((each.form == A64_MOVE && holders >> each.m & 1) ||
            (each.form == A64_LOAD && each.n == A64_STACK))
            holders |= 1U << each.d;
        else if (loads || each.form == A64_MOVE || each.form == A64_ADDRESS)
            holders &= ~(1U << each.d);
    }
    return 0;
}
