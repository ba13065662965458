/* System calls that a stopped thread makes for us. */
#pragma once

#include "process/loop.h"

/* Could a seccomp filter of the program's own punish a call that the program would not make? */
bool task_is_confined(const struct task *task);

/* Is there a system call instruction at `address`? */
bool space_has_syscall_at(struct space *space, address_t address);

/* The thread must be at a trap of ours or a pause. Returns the result or a negative errno value:
 * -EPERM if it is confined and we lack the right to suspend that, -ESRCH if it has died. */
int64_t borrow_syscall(struct task *task, const char *name,
                       const uint64_t arguments[SYSCALL_ARGUMENTS]);

/* A forked child that has no task and has not run yet, as a thread to borrow. */
struct borrowed_child {
    struct task task;
    struct process process;
    struct stop first; /* set aside meanwhile, if `tid` is not 0 */
};

/* Its memory is taken to be like that of `parent`. Returns false if it has died; the end must
 * follow in any case. */
bool borrow_child_begin(struct borrowed_child *child, struct space *parent, pid_t pid);
void borrow_child_end(struct borrowed_child *child);
