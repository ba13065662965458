/* A 64-bit tracer sees the registers of 32-bit threads in the 64-bit layout too. */
#pragma once

#include "sysdeps/registers.h"

#include <sys/user.h>

typedef struct user_regs_struct x86_registers;

static inline const x86_registers *x86_view(const struct registers *registers)
{
    return (const x86_registers *)registers->raw;
}

static inline x86_registers *x86_edit(struct registers *registers)
{
    return (x86_registers *)registers->raw;
}

/* By the number that instructions encode: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8... */
uint64_t x86_register(const struct registers *registers, unsigned number);
