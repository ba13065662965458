#include "sysdeps/borrow.h"

#include "sysdeps/inferior.h"
#include "sysdeps/syscalls.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ptrace.h>

enum { MAX_ERRNO = 4095 };

static bool await_alive(struct stop_queue *queue, pid_t tid, struct stop *stop)
{
    if (!stop_queue_await(queue, tid, stop))
        return false;
    if (stop->kind != STOP_EXITED && stop->kind != STOP_EXEC)
        return true;
    stop_queue_push(queue, stop);
    return false;
}

bool borrow_for_step(struct stop_queue *queue, pid_t tid, siginfo_t *info)
{
    struct stop stop = {.kind = STOP_INTERRUPT};
    bool owes_pause = false;
    do {
        ptrace(PTRACE_SINGLESTEP, tid, NULL, stop.kind == STOP_SIGNAL ? (long)SIGSTOP : 0L);
        if (!await_alive(queue, tid, &stop))
            return false;
        owes_pause |= stop.kind != STOP_SIGNAL;
    } while (stop.kind != STOP_SIGNAL || stop.signal == SIGSTOP);
    if (owes_pause) /* which is a group stop if the process is still stopped by then */
        ptrace_interrupt(tid);
    return ptrace_get_signal(tid, info);
}

/* Runs the thread to its next stop. With all others blocked, the only signal that can come is
 * SIGSTOP, which takes its course. */
static bool advance(struct stop_queue *queue, pid_t tid, bool until_syscall, struct stop *stop)
{
    ptrace_resume(tid, stop->kind == STOP_SIGNAL ? stop->signal : 0, until_syscall);
    return await_alive(queue, tid, stop);
}

/* Runs the thread from where its registers say to a system call's entry or exit. */
static bool run_to_syscall(const struct loan *loan, bool to_exit, struct syscall_stop *info)
{
    struct stop stop = {.kind = STOP_INTERRUPT};
    ptrace_set_mask(loan->tid, UINT64_MAX);
    do {
        if (!advance(loan->queue, loan->tid, true, &stop))
            return false;
    } while (stop.kind != STOP_SYSCALL || !ptrace_get_syscall(loan->tid, info) ||
             info->is_exit != to_exit);
    return true;
}

/* The kernel restarts an interrupted call only on its way through signal handling, so the thread
 * must be back there. Any other stop cancels the request. */
static bool run_to_pause(struct loan *loan)
{
    struct stop stop = {.kind = STOP_INTERRUPT};
    do {
        ptrace_interrupt(loan->tid);
        if (!advance(loan->queue, loan->tid, false, &stop))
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
    if (!loan->abi->restarts_early)
        return true;
    struct syscall_registers call;
    loan->abi->syscall_get(loan->tid, &loan->registers, &call);
    if (call.number < 0 || call.result != -ERESTARTSYS)
        return true;

    struct syscall_stop entry;
    struct registers after;
    if (!run_to_syscall(loan, false, &entry))
        return false;
    ptrace_set_mask(loan->tid, loan->mask);
    if (!run_to_pause(loan) || !registers_get(loan->tid, &after))
        return false;
    loan->abi->syscall_get(loan->tid, &after, &call);
    if (call.result == -EINTR) /* as after any stop; restart.c has stepped back before */
        return registers_set(loan->tid, &loan->registers);
    loan->registers = after;
    return true;
}

bool borrow_thread(struct loan *loan)
{
    /* No handler of ours may find the thread with registers that are not its own. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &loan->our_mask);
    if (!registers_get(loan->tid, &loan->registers) || !ptrace_get_mask(loan->tid, &loan->mask) ||
        !wait_again(loan))
        return false;
    loan->state = loan->keeps_vectors ? inferior_save_state(loan->tid) : NULL;
    return loan->state || !loan->keeps_vectors;
}

bool borrow_give_back(struct loan *loan, bool is_alive)
{
    if (is_alive) {
        if (loan->state)
            inferior_restore_state(loan->tid, loan->state);
        ptrace_set_mask(loan->tid, loan->mask);
        is_alive = registers_set(loan->tid, &loan->registers) && wait_again(loan);
    }
    free(loan->state);
    sigprocmask(SIG_SETMASK, &loan->our_mask, NULL);
    return is_alive;
}

static bool run_syscall(struct loan *loan, struct remote_syscall *call)
{
    struct registers changed = loan->registers;
    call->abi->syscall_prepare(&changed, call->gadget, syscall_number(call->abi, call->name),
                               call->arguments);
    registers_set(loan->tid, &changed);
    struct syscall_stop exit;
    if (!run_to_syscall(loan, true, &exit))
        return false;
    call->result = exit.call.result;
    if (abi_word(call->abi) == 4 && call->result < -MAX_ERRNO)
        call->result = (uint32_t)call->result;
    return run_to_pause(loan);
}

bool borrow_for_syscall(struct stop_queue *queue, pid_t tid, struct remote_syscall *call)
{
    struct loan loan = {.queue = queue,
                        .tid = tid,
                        .abi = call->abi,
                        .keeps_vectors = call->abi->syscall_clobbers_vectors};
    bool survived = borrow_give_back(&loan, borrow_thread(&loan) && run_syscall(&loan, call));
    call->group_stopped = loan.group_stopped;
    return survived;
}
