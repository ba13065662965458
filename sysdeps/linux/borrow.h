/* Has a stopped thread work for us, and leaves it as it was. It must be at STOP_INTERRUPT,
 * STOP_GROUP or a STOP_SIGNAL whose signal is not to be delivered.
 *
 * These return false if the thread has died or been replaced by an exec, which is then in the
 * queue. */
#pragma once

#include "sysdeps/ptrace.h"

struct loan {
    struct stop_queue *queue;
    pid_t tid;
    const struct abi *abi;
    bool keeps_vectors;

    /* Set by borrow_thread(). */
    struct registers registers;
    uint64_t mask;
    struct saved_state *state; /* NULL if the vector registers have not been saved */
    sigset_t our_mask;

    bool group_stopped; /* job control has stopped the process meanwhile */
};

/* The caller may then change the thread's registers and signal mask. Whatever the result,
 * borrow_give_back() must follow. */
bool borrow_thread(struct loan *loan);

bool borrow_give_back(struct loan *loan, bool is_alive);

struct remote_syscall {
    const struct abi *abi;
    address_t gadget; /* of any system call instruction */
    const char *name;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    int64_t result;
    bool group_stopped;
};

/* The thread ends at STOP_INTERRUPT or STOP_GROUP. */
bool borrow_for_syscall(struct stop_queue *queue, pid_t tid, struct remote_syscall *call);

/* Has a thread that is at STOP_SIGNAL, with all but faults blocked, run one instruction without
 * that signal. It ends at another STOP_SIGNAL, which `info` describes. */
bool borrow_for_step(struct stop_queue *queue, pid_t tid, siginfo_t *info);
