#pragma once

#include "sysdeps/registers.h"

#include <sys/user.h>

typedef struct user_regs_struct a64_registers;

static inline const a64_registers *a64_view(const struct registers *registers)
{
    return (const a64_registers *)registers->raw;
}

static inline a64_registers *a64_edit(struct registers *registers)
{
    return (a64_registers *)registers->raw;
}

/* x0 to x30, and the stack pointer as 31. */
static inline uint64_t a64_register(const struct registers *registers, unsigned number)
{
    return registers->raw[number % 32];
}

/* A register set of the kernel's, by its NT_* number. */
bool a64_get_set(pid_t tid, unsigned set, void *to, size_t size);
bool a64_put_set(pid_t tid, unsigned set, const void *from, size_t size);
