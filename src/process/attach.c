#include "process/attach.h"

#include "base/clock.h"
#include "process/hold.h"
#include "process/lifecycle.h"
#include "sysdeps/syscalls.h"

#include <errno.h>
#include <unistd.h>

static const uint64_t look_interval_ns = 2 * NS_PER_MS, patience_ns = 3 * NS_PER_SECOND;

/* A leader that has ended has no task. */
static struct process *find_process(const struct loop *loop, pid_t pid)
{
    const struct task *leader = loop_task(loop, pid);
    if (leader)
        return leader->process;
    MAP_EACH (entry, &loop->tasks) {
        struct process *process = ((struct task *)entry->value)->process;
        if (process->pid == pid)
            return process;
    }
    return NULL;
}

/* Returns 0 if the thread is ours now, -1 if it needs no seizing, or why it cannot be had. */
static int seize(pid_t tid)
{
    int refusal = ptrace_seize(tid, false);
    struct proc_status status;
    if (!refusal)
        return 0;
    if (refusal == ESRCH || !proc_read_status(tid, &status) || status.state == 'Z' ||
        status.state == 'X')
        return -1;
    /* A thread that we had already seized has made it. */
    return status.tracer == gettid() ? -1 : refusal;
}

/* A thread that sleeps in a call that makes a child, and has a child in its own memory, waits in
 * vfork. It cannot stop until that child has left, which may take any time. */
static void notice_vforks(struct loop *loop)
{
    MAP_EACH (entry, &loop->tasks) {
        struct task *task = entry->value;
        if (task->awaited && task->state == TASK_RUNNING &&
            syscall_is_clone(task_abi(task) ? task_abi(task) : abi_all[0],
                             proc_sleeping_syscall(task->tid)) &&
            proc_has_vfork_child(task->tid))
            task_set_state(task, TASK_VFORKING);
    }
}

/* The threads that have stopped run on meanwhile. */
static void await_first_stops(struct loop *loop)
{
    uint64_t start = clock_now_ns(), looked = start;
    for (uint64_t now = start; now - start < patience_ns; now = clock_now_ns()) {
        bool look_closely = now - looked >= look_interval_ns;
        if (look_closely) {
            looked = now;
            notice_vforks(loop);
        }
        if (hold_is_complete(loop, look_closely))
            break;
        loop_turn(loop, look_interval_ns);
    }
    loop_turn(loop, 0);
    MAP_EACH (entry, &loop->tasks)
        ((struct task *)entry->value)->awaited = false;
}

static struct process *add_process(struct loop *loop, pid_t pid, pid_t live_thread,
                                   const struct process *sharer)
{
    struct process *process =
        process_new(loop, pid, live_thread, sharer ? sharer->space : NULL, SPACE_ATTACHED);
    if (sharer && !loop->follows)
        process->state = PROCESS_SILENT;
    return process;
}

/* Returns how many threads are new, or -1. `sharer` is a process with the same memory, or 0. */
static int seize_new_threads(struct loop *loop, pid_t pid, pid_t sharer, struct error **error)
{
    struct process *process = find_process(loop, pid);
    const struct process *first = sharer ? find_process(loop, sharer) : NULL;
    pid_list threads = {0};
    if (process || first || !sharer)
        proc_list_threads(pid, &threads);
    int count = 0;
    for (size_t i = 0; i < threads.count && !*error; i++) {
        pid_t tid = threads.items[i];
        int refusal = loop_task(loop, tid) ? -1 : seize(tid);
        if (refusal > 0)
            *error = ptrace_explain_refusal(tid, refusal);
        if (refusal)
            continue;
        process = process ? process : add_process(loop, pid, tid, first);
        struct task *task = task_add(process, tid, 0, TASK_RUNNING);
        hold_request(task, !loop_wants_syscalls(loop, task));
        count++;
    }
    VECTOR_FREE(&threads);
    return *error ? -1 : count;
}

/* A thread that was making a child when we seized it makes an untraced one, which must not meet
 * a trap. So let each finish what it does, and look again until no thread is new. Returns whether
 * any was seized. */
static bool seize_process(struct loop *loop, pid_t pid, pid_t sharer, struct error **error)
{
    bool any = false;
    while (seize_new_threads(loop, pid, sharer, error) > 0) {
        any = true;
        await_first_stops(loop);
    }
    return any;
}

static pid_t live_thread_of(const struct loop *loop, pid_t pid)
{
    const struct process *process = find_process(loop, pid);
    struct proc_status status;
    for (const struct task *task = process ? process->space->tasks : NULL; task; task = task->next)
        if (task->process == process && proc_read_status(task->tid, &status) && status.has_memory)
            return task->tid;
    return 0;
}

/* Other processes in the same memory will meet the traps too. */
static struct error *seize_sharers(struct loop *loop, pid_t first)
{
    pid_t member = live_thread_of(loop, first);
    pid_list sharers = {0};
    struct error *error = NULL;
    if (member)
        proc_list_sharers(member, &sharers);
    for (size_t i = 0; i < sharers.count && !error; i++) {
        pid_t pid = sharers.items[i];
        if (find_process(loop, pid) || !seize_process(loop, pid, first, &error))
            continue;
        /* Its exec may have come before we seized it. */
        struct process *process = find_process(loop, pid);
        if (process && process->space->origin == SPACE_ATTACHED &&
            !proc_shares_memory(member, pid) && ptrace_interrupt(pid))
            process->state = PROCESS_UNWANTED;
    }
    VECTOR_FREE(&sharers);
    return error ? error_wrap(error, "process %d shares its memory with another", first) : NULL;
}

/* A process that was seized for its memory may be wanted for itself. */
static void follow(struct process *process)
{
    struct observer *observer = process->space->loop->observer;
    if (process->state != PROCESS_SILENT)
        return;
    process->state = PROCESS_FOLLOWED;
    SPACE_EACH_TASK (task, process->space)
        if (task->process == process)
            observer->task_added(observer, task, 0);
}

struct error *attach_process(struct loop *loop, pid_t tid)
{
    struct proc_status status;
    if (!proc_read_status(tid, &status))
        return ptrace_explain_refusal(tid, ESRCH);
    struct process *known = find_process(loop, status.process);
    if (known) {
        follow(known);
        return NULL;
    }
    struct error *error = NULL;
    bool any = seize_process(loop, status.process, 0, &error);
    if (!error)
        error = any ? seize_sharers(loop, status.process) : ptrace_explain_refusal(tid, EPERM);
    if (error && (known = find_process(loop, status.process)))
        known->space->is_partial = true;
    return error;
}

struct error *attach_command(struct loop *loop, struct launch *launch)
{
    int refusal = ptrace_seize(launch->pid, loop->uses_seccomp);
    if (refusal)
        return ptrace_explain_refusal(launch->pid, refusal);
    struct process *process = process_new(loop, launch->pid, launch->pid, NULL, SPACE_UNKNOWN);
    process->state = PROCESS_STARTING;
    process->has_our_filter = loop->uses_seccomp;
    task_add(process, launch->pid, 0, TASK_RUNNING);
    loop->command = launch->pid;
    loop->launch = launch;
    launch_release(launch);
    return NULL;
}
