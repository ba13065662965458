/* The registers of a system call; abi.h says what each function means. */
#pragma once

#include "sysdeps/abi.h"

void a64_syscall_get(pid_t tid, const struct registers *registers, struct syscall_registers *call);
void a64_syscall_set_result(struct registers *registers, int64_t result);
void a64_syscall_prepare(struct registers *registers, address_t gadget, long number,
                         const uint64_t arguments[SYSCALL_ARGUMENTS]);
