/* Has a stopped thread make system calls for us. */
#pragma once

#include "engine/breakpoint/engine.h"

/* Could a seccomp filter of the program's own punish a call that the program would not make? */
bool remote_is_confined(const struct task *task);

/* Is there a system call instruction at `address`? */
bool remote_is_syscall(struct trap_space *space, address_t address);

/* The thread must be at a breakpoint or an interrupt. Returns the result or a negative errno value:
 * -EPERM if it is confined and we lack the right to suspend that, -ESRCH if it has died. */
int64_t remote_syscall(struct engine *engine, struct task *task, const char *name,
                       const uint64_t arguments[SYSCALL_ARGUMENTS]);

/* scratch_take(), mapping what is needed through `task`. */
address_t remote_take_scratch(struct engine *engine, struct task *task, address_t near, size_t size,
                              bool lasting);
address_t remote_take_far_scratch(struct engine *engine, struct task *task, address_t near,
                                  size_t size);
