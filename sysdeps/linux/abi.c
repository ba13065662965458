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
