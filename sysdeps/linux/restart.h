/* Some system calls fail with EINTR after any stop, even when no handler runs: see signal(7).
 * Tracing adds stops, its own and those for ignored signals, which the program must not notice. */
#pragma once

#include "sysdeps/abi.h"

/* All zeroes for a thread that is not in a restarted call. */
struct restart {
    /* When the call was first interrupted. While this is set, resume the thread with system call
     * stops, and tell restart_at_exit() of each exit. */
    uint64_t since_ns;

    /* Where the ABI `restarts_early`, we step back ourselves. */
    address_t stepped_back_to;
    uint64_t handled; /* a hash of the registers that the latest handler returns to */
};

/* Where a call's timeout is found. */
struct timeout_source {
    struct memory_reader *memory;

    /* Has the thread read an option of its socket, which we cannot do before Linux 5.6. The value
     * is one or two of its words. May be NULL. */
    void (*ask)(struct timeout_source *self, int descriptor, int option, uint64_t words[2]);
};

bool restart_is_needed_by(const struct abi *abi, long number);

/* For a thread that has stopped on its way back to the program. If its call has failed like that,
 * makes it start again unless a handler runs. The kernel keeps no trace of how long the call has
 * waited, so its timeout begins anew; once that much time has passed since the first interruption,
 * it times out instead, unless `source` is NULL. */
void restart_if_disturbed(struct restart *restart, const struct abi *abi, pid_t tid,
                          struct registers *registers, struct timeout_source *source);

/* Undoes that, for a thread that job control has stopped, as it would have without us. */
void restart_cancel(struct restart *restart, const struct abi *abi, pid_t tid);

void restart_at_exit(struct restart *restart, int64_t result);
