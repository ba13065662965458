#include "process/signals.h"

static bool is_caught(const struct task *task, int signal)
{
    struct proc_status status;
    return proc_read_status(task->tid, &status) && status.caught >> (signal - 1) & 1;
}

void signal_prepare_delivery(struct task *task)
{
    int signal = task->stop.signal;
    if (task_abi(task))
        restart_if_disturbed(&task->restart, task_abi(task), task->tid, &task->registers,
                             &task_memory(task)->reader);
    if (task->restart.since_ns && is_caught(task, signal)) /* the call ends with EINTR after all */
        task->restart.since_ns = 0;

    /* A trap that is hit while SIGTRAP is blocked makes the kernel reset the program's handler, so
     * stop the thread before the handler's first instruction, and unblock it. */
    if (signal == SIGTRAP && is_caught(task, signal) && ptrace_interrupt(task->tid))
        task->pause = PAUSE_TO_UNBLOCK_TRAP;
}
