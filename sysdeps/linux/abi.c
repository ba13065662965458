#include "sysdeps/abi.h"

const struct abi *abi_of_elf(uint16_t machine, size_t word_size)
{
    for (const struct abi *const *abi = abi_all; *abi; abi++)
        if ((*abi)->machine == machine && (*abi)->model->word_size == word_size)
            return *abi;
    return NULL;
}

const struct abi *abi_of_audit_arch(uint32_t audit_arch)
{
    for (const struct abi *const *abi = abi_all; *abi; abi++)
        if ((*abi)->audit_arch == audit_arch)
            return *abi;
    return NULL;
}

/* A goroutine's stack moves whole, so the distance from its top, g.stack.hi, stays the same. */
uint64_t abi_goroutine_frame(const struct abi *abi, struct memory_reader *memory, address_t g,
                             address_t stack)
{
    address_t bounds[2] = {memory_read_word(memory, g, abi_word(abi)),
                           memory_read_word(memory, g + abi_word(abi), abi_word(abi))};
    if (!bounds[0] || stack <= bounds[0] || stack > bounds[1])
        return stack;
    return (hash_mix(0, g) << 32 | UINT64_C(1) << 63 | UINT32_MAX) - (bounds[1] - stack);
}
