#include "process/loan.h"

#include "sysdeps/inferior.h"
#include "sysdeps/rseq.h"
#include "sysdeps/syscalls.h"

#include <errno.h>

enum { MAX_ERRNO = 4095 };

static bool await_alive(const struct task *task, struct stop *stop)
{
    struct stop_queue *queue = &task_space(task)->loop->stops;
    if (!stop_queue_await(queue, task->tid, stop))
        return false;
    if (stop->kind != STOP_EXITED && stop->kind != STOP_EXEC)
        return true;
    stop_queue_push(queue, stop);
    return false;
}

static bool give_back(struct task *task, bool is_alive)
{
    memory_cache_clear(task_space(task)->loop->cache);
    task_set_state(task, is_alive ? TASK_STOPPED : TASK_DYING);
    return is_alive;
}

sigset_t loan_block_signals(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

bool loan_step(struct task *task, siginfo_t *info)
{
    struct stop stop = {.kind = STOP_INTERRUPT};
    bool has_paused = false;
    task_set_state(task, TASK_BORROWED);
    do {
        ptrace_step(task->tid, stop.kind == STOP_SIGNAL ? SIGSTOP : 0);
        if (!await_alive(task, &stop))
            return give_back(task, false);
        has_paused |= stop.kind != STOP_SIGNAL;
    } while (stop.kind != STOP_SIGNAL || stop.signal == SIGSTOP);
    if (has_paused) /* so pause again, which is a group stop if the process is still stopped */
        ptrace_interrupt(task->tid);
    return give_back(task, ptrace_get_signal(task->tid, info));
}

/* Runs the thread to its next stop. With all others blocked, the only signal that can come is
 * SIGSTOP, which takes its course. */
static bool advance(const struct task *task, bool until_syscall, struct stop *stop)
{
    ptrace_resume(task->tid, stop->kind == STOP_SIGNAL ? stop->signal : 0, until_syscall);
    return await_alive(task, stop);
}

/* Runs the thread from where its registers say to a system call's entry or exit. */
static bool run_to_syscall(const struct task *task, bool to_exit, struct syscall_stop *info)
{
    struct stop stop = {.kind = STOP_INTERRUPT};
    ptrace_set_mask(task->tid, UINT64_MAX);
    for (bool has_entered = false;;) {
        if (!advance(task, true, &stop))
            return false;
        if (stop.kind != STOP_SYSCALL)
            continue;
        if (ptrace_get_syscall(task->tid, has_entered, info) && info->is_exit == to_exit)
            return true;
        has_entered = true;
    }
}

/* The kernel restarts an interrupted call only on its way through signal handling, so the thread
 * must be back there. Any other stop consumes PTRACE_INTERRUPT, so send it again. */
bool loan_pause(struct loan *loan)
{
    struct stop stop = {.kind = STOP_INTERRUPT};
    do {
        ptrace_interrupt(loan->task->tid);
        if (!advance(loan->task, false, &stop))
            return false;
    } while (stop.kind != STOP_INTERRUPT && stop.kind != STOP_GROUP);
    loan->group_stopped = stop.kind == STOP_GROUP;
    return true;
}

/* A kernel that restarts early remembers only until the thread resumes that a handler is to end the
 * wait, and that the wait has a timeout to go on with. So a waiting thread enters its call again,
 * and is interrupted at once: before we borrow it, to have the timeout in its registers, and after,
 * for the signals that have come meanwhile. */
static bool wait_again(struct loan *loan)
{
    const struct abi *abi = task_abi(loan->task);
    pid_t tid = loan->task->tid;
    if (!abi->restarts_early)
        return true;
    struct syscall_registers call;
    abi->syscall_get(tid, &loan->registers, &call);
    if (call.number < 0 || call.result != -ERESTARTSYS)
        return true;

    struct syscall_stop entry;
    struct registers after;
    if (!run_to_syscall(loan->task, false, &entry))
        return false;
    ptrace_set_mask(tid, loan->mask);
    if (!loan_pause(loan) || !registers_get(tid, &after))
        return false;
    abi->syscall_get(tid, &after, &call);
    if (call.result == -EINTR) /* as after any stop; restart.c has stepped back before */
        return registers_set(tid, &loan->registers);
    loan->registers = after;
    return true;
}

bool loan_begin(struct loan *loan, struct task *task, bool keeps_vectors)
{
    *loan = (struct loan){.task = task};
    if (task->is_rewound) /* its SIGTRAP is lost now, by which a detach after a crash would know */
        task_go_to(task, registers_pc(&task->registers));
    task_set_state(task, TASK_BORROWED);
    if (!registers_get(task->tid, &loan->registers) || !ptrace_get_mask(task->tid, &loan->mask))
        return false;
    rseq_abort_section(task->tid, &loan->registers, &task_memory(task)->reader);
    if (!wait_again(loan))
        return false;
    loan->state = keeps_vectors ? inferior_save_state(task->tid) : NULL;
    return loan->state || !keeps_vectors;
}

bool loan_syscall(struct loan *loan, address_t gadget, const char *name,
                  const uint64_t arguments[SYSCALL_ARGUMENTS], int64_t *result)
{
    const struct abi *abi = task_abi(loan->task);
    struct registers changed = loan->registers;
    abi->syscall_prepare(&changed, gadget, syscall_number(abi, name), arguments);
    registers_set(loan->task->tid, &changed);
    struct syscall_stop exit;
    if (!run_to_syscall(loan->task, true, &exit))
        return false;
    *result = exit.call.result;
    if (abi_word(abi) == 4 && *result < -MAX_ERRNO)
        *result = (uint32_t)*result;
    return loan_pause(loan);
}

void loan_forfeit(struct loan *loan)
{
    free(loan->state);
}

bool loan_end(struct loan *loan, bool is_alive)
{
    struct task *task = loan->task;
    if (is_alive) {
        if (loan->state)
            inferior_restore_state(task->tid, loan->state);
        ptrace_set_mask(task->tid, loan->mask);
        is_alive = registers_set(task->tid, &loan->registers) && wait_again(loan);
    }
    if (!task_space(task)->loop->has_crashed) /* perhaps in malloc(), with its lock */
        loan_forfeit(loan);
    task->stop =
        (struct stop){.tid = task->tid, .kind = loan->group_stopped ? STOP_GROUP : STOP_INTERRUPT};
    return give_back(task, is_alive);
}
