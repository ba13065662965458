/* Delivers the program's own signals as if it were not traced. */
#pragma once

#include "process/task.h"

/* The task is at STOP_SIGNAL, its registers have been read, and `stop.signal` is to be delivered.
 */
void signal_prepare_delivery(struct task *task);

/* Has an instruction of the thread caused it? */
static inline bool signal_is_fault(const siginfo_t *info)
{
    return !(ASYNCHRONOUS_SIGNALS >> (info->si_signo - 1) & 1) && info->si_code > 0;
}

/* Does a SIGTRAP come from a trap instruction? x86 says SI_KERNEL. */
static inline bool signal_is_from_trap(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL || info->si_code == TRAP_BRKPT;
}
