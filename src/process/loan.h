/* A stopped thread works for us, and is then left as it was. It must be at STOP_INTERRUPT,
 * STOP_GROUP or a STOP_SIGNAL whose signal is not to be delivered.
 *
 * These wait for that thread alone, and leave the stops of others in the queue. They return false
 * if the thread has died or been replaced by an exec, which is then in the queue too. */
#pragma once

#include "process/loop.h"

struct loan {
    struct task *task;
    struct registers registers;
    uint64_t mask;
    struct saved_state *state; /* NULL if the vector registers have not been saved */
    bool group_stopped;        /* job control has stopped the process meanwhile */
};

/* The detach after a crash must not find a thread with registers that are not its own, unless a job
 * knows of them. So our own signals are blocked until the mask that this returns is put back. */
sigset_t loan_block_signals(void);

/* The caller may then change the thread's registers and signal mask. Whatever the result,
 * loan_end() must follow. */
bool loan_begin(struct loan *loan, struct task *task, bool keeps_vectors);

/* Has the thread run the system call instruction at `gadget`. */
bool loan_syscall(struct loan *loan, address_t gadget, const char *name,
                  const uint64_t arguments[SYSCALL_ARGUMENTS], int64_t *result);

/* Takes the thread to a stop that has no signal, and discards that of its present stop. */
bool loan_pause(struct loan *loan);

/* Leaves the task stopped without a signal, or dying. */
bool loan_end(struct loan *loan, bool is_alive);

/* Instead, for a thread that is gone. */
void loan_forfeit(struct loan *loan);

/* Has a thread that is at STOP_SIGNAL, with all but faults blocked, run one instruction without
 * that signal. It ends at another STOP_SIGNAL, which `info` describes. */
bool loan_step(struct task *task, siginfo_t *info);
