/* This also runs after a crash, so it asks the kernel what state each thread is in, and trusts our
 * own notes as little as it can. */
#include "process/detach.h"

#include "base/clock.h"
#include "process/hold.h"
#include "process/job.h"
#include "process/lifecycle.h"

#include <errno.h>
#include <sched.h>
#include <sys/wait.h>

/* A thread that is slow to stop keeps the others waiting for one round at most. */
static const uint64_t round_ns = 10 * NS_PER_MS, patience_ns = 3 * NS_PER_SECOND;

void detach_after_crash(struct loop *loop)
{
    loop->has_crashed = true;
    loop->reporter = NULL;
    loop->ready_count = MIN(loop->ready_count, RESUME_BURST);
    stop_queue_fix(&loop->stops);
}

static void scrub_new_child(struct loop *loop, const struct task *task)
{
    pid_t child = ptrace_event_thread(task->tid);
    if (child && (!task->announced_child || child == loop->half_announced) &&
        !loop_task(loop, child) &&
        !(ptrace_clone_flags(task->tid, task_abi(task), &task_memory(task)->reader) & CLONE_VM))
        lifecycle_scrub_child(loop, task_space(task), child);
}

/* Whether the SIGTRAP is that of a hit which has been passed, or the end of a step of ours. */
static bool is_dealt_with(const struct task *task)
{
    siginfo_t info;
    return task_was_sent_on(task) ||
           (ptrace_get_signal(task->tid, &info) && info.si_code == TRAP_TRACE);
}

/* Returns the signal to deliver. */
static int fix_up(struct loop *loop, struct task *task)
{
    enum stop_kind kind = task->stop.kind;
    if (!task_abi(task) || kind == STOP_EXEC || !registers_get(task->tid, &task->registers))
        return task->stop.signal;
    task_memory(task)->tid = task->tid;
    memory_cache_clear(loop->cache);
    if (kind == STOP_CLONE)
        scrub_new_child(loop, task);
    if (loop->has_crashed && task->stop.signal == SIGTRAP && is_dealt_with(task))
        task->stop.signal = 0;
    int signal = loop->observer->fix_up(loop->observer, task);
    if (kind == STOP_SIGNAL || kind == STOP_INTERRUPT || kind == STOP_GROUP)
        registers_set(task->tid, &task->registers);
    if (kind == STOP_SIGNAL || kind == STOP_INTERRUPT)
        restart_if_disturbed(&task->restart, task_abi(task), task->tid, &task->registers, NULL);
    if (task->watches_set)
        registers_watch(task->tid, (const address_t[WATCHES]){0});
    return signal;
}

/* A detach wakes a thread as a signal does, so it would disturb a call that is only starting. */
static bool is_in_disturbed_call(const struct task *task)
{
    struct syscall_stop stop;
    return ptrace_get_syscall(task->tid, task->in_syscall, &stop) &&
           (stop.is_exit ? stop.call.result == -EINTR
                         : stop.abi && restart_is_needed_by(stop.abi, stop.call.number));
}

/* A pause may come between a trap instruction and its signal. And from a system call that we
 * disturb, a thread must go on to where it can be restarted. */
static bool must_stop_again(const struct task *task)
{
    enum stop_kind kind = task->stop.kind;
    if (kind == STOP_INTERRUPT || kind == STOP_GROUP)
        return ptrace_trap_is_pending(task->tid);
    return kind == STOP_SYSCALL && is_in_disturbed_call(task) && ptrace_interrupt(task->tid);
}

/* Returns false if the thread must stop once more. */
static bool release_stopped(struct loop *loop, struct task *task, bool is_late)
{
    if (must_stop_again(task)) {
        ptrace_resume(task->tid, 0, false);
        return false;
    }
    /* A function that it runs for us may hold locks. */
    if (task->call && task->stop.kind != STOP_EXEC) {
        if (!is_late && !job_call_is_over(&task->stop)) {
            ptrace_resume(task->tid, fix_up(loop, task), false);
            return false;
        }
        job_abandon_call(task);
    }
    int signal = fix_up(loop, task);
    if (!task->process->has_our_filter)
        ptrace_detach(task->tid, signal);
    else if (task->stop.kind == STOP_GROUP)
        ptrace_listen(task->tid);
    else
        ptrace_resume(task->tid, signal, false);
    return true;
}

/* The stops in the queue are found again from the kernel; only the ends matter. */
static void note_ends(struct loop *loop)
{
    struct stop stop;
    while (stop_queue_pop(&loop->stops, &stop)) {
        struct task *task = loop_task(loop, stop.tid);
        if (task) /* it may have woken, or have our filter; its signal is now ours to pass on */
            task->state = TASK_STOPPED;
        if (task && stop.kind == STOP_EXITED && !loop->has_crashed)
            lifecycle_exit(task, &stop);
        else if (!task && stop.kind != STOP_EXITED && !loop->has_crashed)
            lifecycle_meet_stranger(loop, &stop);
    }
}

static bool release_round(struct loop *loop, bool is_late)
{
    bool done = true;
    MAP_EACH (entry, &loop->tasks) {
        struct task *task = entry->value;
        if (task->state == TASK_DETACHED)
            continue;
        if (ptrace_current_stop(task->tid, &task->stop))
            task->awaited = !release_stopped(loop, task, is_late);
        if (!task->awaited)
            task->state = TASK_DETACHED;
        done &= !task->awaited;
    }
    return done;
}

static void request_stops(struct loop *loop)
{
    /* No thread can hit a trap any more, so one that sleeps has none to tell of. */
    MAP_EACH (entry, &loop->tasks) {
        struct task *task = entry->value;
        if (task->state != TASK_DETACHED)
            hold_request(task, !task->watches_set);
    }
}

void detach_all(struct loop *loop)
{
    loop_unpark(loop);
    loop_resume_ready(loop);
    request_stops(loop);
    bool done = false;
    for (uint64_t start = clock_now_ns(), waited = 0; !done && waited < patience_ns + 4 * round_ns;
         waited = clock_now_ns() - start) {
        if (waited >= patience_ns)
            request_stops(loop);
        hold_wait(loop, round_ns);
        note_ends(loop);
        done = release_round(loop, waited >= patience_ns);
    }
    MAP_EACH (entry, &loop->unclaimed) {
        lifecycle_scrub_child(loop, NULL, (pid_t)entry->key);
        if (loop->uses_seccomp)
            ptrace_resume((pid_t)entry->key, 0, false);
    }
}

bool detach_must_keep(const struct loop *loop)
{
    return loop->uses_seccomp && !loop->stops.childless;
}

void detach_keep(void)
{
    int status;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
        struct stop stop = stop_classify(tid, status);
        if (tid > 0 && stop.kind == STOP_GROUP)
            ptrace_listen(tid);
        else if (tid > 0 && stop.kind != STOP_EXITED)
            ptrace_resume(tid, stop.signal, false);
    }
}
