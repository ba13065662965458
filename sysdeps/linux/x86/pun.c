#include "sysdeps/pun.h"

#include "sysdeps/x86/instruction.h"

#include <string.h>

enum { WORD = 8, JUMP_SIZE = 5, DISPLACEMENT_SIZE = 4 };

/* Those that raise #UD in 64-bit mode whatever follows, and that no extension has taken over. */
static const uint8_t invalid_opcodes[] = {0x06, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f,
                                          0x27, 0x2f, 0x37, 0x3f, 0x60, 0x61, 0x82,
                                          0x9a, 0xce, 0xd4, 0xd6, 0xea};

struct pun pun_for(const struct code *replaced)
{
    struct pun pun = {.patch = replaced->address};
    struct instruction instruction;
    struct code rest = *replaced;
    while (instruction_skim(WORD, &rest, &instruction) &&
           instruction.next < pun.patch + JUMP_SIZE && !instruction_ends_flow(&instruction)) {
        pun.starts |= 1U << (instruction.next - pun.patch);
        rest = code_after(&rest, instruction.info.length);
    }
    return pun;
}

/* Counts upwards, and carries from the highest byte that does not fit. */
address_t pun_next_destination(const struct pun *pun, address_t lowest)
{
    address_t next = pun->patch + JUMP_SIZE;
    int64_t distance = MAX((int64_t)(lowest - next), INT32_MIN);
    for (int byte = DISPLACEMENT_SIZE - 1; byte >= 0 && distance <= INT32_MAX;) {
        uint8_t opcode = (uint8_t)((uint64_t)distance >> 8 * byte);
        if (!(pun->starts >> (byte + 1) & 1) ||
            memchr(invalid_opcodes, opcode, sizeof invalid_opcodes)) {
            byte--;
            continue;
        }
        distance = (int64_t)align_up((uint64_t)distance + 1, UINT64_C(1) << 8 * byte);
        byte = DISPLACEMENT_SIZE - 1;
    }
    return distance <= INT32_MAX ? next + (uint64_t)distance : 0;
}
