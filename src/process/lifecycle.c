#include "process/lifecycle.h"

#include "base/clock.h"
#include "process/hold.h"
#include "process/job.h"

#include <sched.h>
#include <string.h>
#include <sys/wait.h>

static const uint64_t orphan_patience_ns = 2 * NS_PER_SECOND;

struct unclaimed {
    struct stop stop;
    uint64_t since_ns;
};

static pid_t stop_any_thread(struct remote_memory *memory)
{
    return hold_any_task(CONTAINER_OF(memory, struct space, base.memory));
}

static struct space *space_new(struct loop *loop, pid_t tid, enum space_origin origin,
                               struct space *parent)
{
    struct space *space = alloc_zeroed(1, loop->observer->space_size);
    struct error *error = space_open(&space->base, tid, loop->store, loop->cache);
    struct proc_status status;
    if (error && proc_read_status(tid, &status) && status.state != 'Z')
        report(loop->reporter, "%s; its library calls are not shown unless ltrace runs as root",
               error_message(error));
    error_free(error);
    space->base.memory.stop_any_thread = stop_any_thread;
    space->loop = loop;
    space->origin = origin;
    loop->observer->space_added(loop->observer, space, parent);
    return space;
}

static void space_leave(struct space *space, bool abruptly)
{
    if (--space->processes > 0)
        return;
    jobs_cancel(space, NULL);
    space->loop->observer->space_removed(space->loop->observer, space, abruptly);
    space_close(&space->base);
    free(space);
}

struct process *process_new(struct loop *loop, pid_t pid, pid_t live_thread, struct space *shared,
                            enum space_origin origin)
{
    struct process *process = NEW(struct process);
    process->pid = pid;
    process->state = PROCESS_FOLLOWED;
    process->space = shared ? shared : space_new(loop, live_thread, origin, NULL);
    process->space->processes++;
    return process;
}

static void link_to_space(struct task *task)
{
    task->link = &task_space(task)->tasks;
    task->next = *task->link;
    if (task->next)
        task->next->link = &task->next;
    *task->link = task;
}

static void unlink_from_space(struct task *task)
{
    *task->link = task->next;
    if (task->next)
        task->next->link = task->link;
}

struct task *task_add(struct process *process, pid_t tid, pid_t forked_from, enum task_state state)
{
    struct loop *loop = process->space->loop;
    struct task *task = alloc_zeroed(1, loop->observer->task_size);
    task->tid = tid;
    task->process = process;
    task->state = state;
    link_to_space(task);
    process->may_orphan |= process->tasks++ > 0;
    map_put(&loop->tasks, (uint64_t)tid, task);
    loop->observer->task_added(loop->observer, task, forked_from);
    return task;
}

void task_remove(struct task *task, const struct stop *exit)
{
    struct process *process = task->process;
    struct loop *loop = process->space->loop;
    jobs_cancel(process->space, task);
    loop->observer->task_removed(loop->observer, task, exit);
    map_remove(&loop->tasks, (uint64_t)task->tid);
    unlink_from_space(task);
    free(task);
    if (--process->tasks == 0) {
        space_leave(process->space, process->may_orphan);
        free(process);
    }
}

void lifecycle_scrub_child(struct loop *loop, struct space *parent, pid_t child)
{
    struct space copy = {.loop = loop, .origin = SPACE_FORKED};
    error_free(remote_memory_open(&copy.base.memory, child, loop->cache));
    copy.base.memory.stop_any_thread = stop_any_thread;
    loop->observer->scrub(loop->observer, parent, &copy);
    remote_memory_close(&copy.base.memory);
}

static struct process *child_process(const struct process *parent, pid_t pid, bool shares_memory)
{
    struct loop *loop = parent->space->loop;
    struct space *space = parent->space;
    if (!shares_memory && loop->follows)
        space = space_new(loop, pid, SPACE_FORKED, parent->space);
    else if (!shares_memory)
        lifecycle_scrub_child(loop, parent->space, pid);
    struct process *process = process_new(loop, pid, pid, space, SPACE_FORKED);
    process->has_our_filter = parent->has_our_filter;
    if (!loop->follows)
        process->state = shares_memory ? PROCESS_SILENT : PROCESS_UNWANTED;
    return process;
}

void lifecycle_announce_child(struct task *task, bool in_turn)
{
    struct loop *loop = task_space(task)->loop;
    uint64_t flags = ptrace_clone_flags(task->tid, task_abi(task) ? task_abi(task) : abi_all[0],
                                        &task_memory(task)->reader);
    pid_t tid = ptrace_event_thread(task->tid); /* if this works, so has the line before */
    if (tid && in_turn && flags & CLONE_VFORK)  /* to hear when the child has left the space */
        task_request_pause(task);
    if (!tid || task->announced_child || loop_task(loop, tid))
        return;
    task->announced_child = loop->half_announced = tid;
    bool is_thread = flags & CLONE_THREAD;
    struct process *process =
        is_thread ? task->process : child_process(task->process, tid, flags & CLONE_VM);
    struct task *child = task_add(process, tid, is_thread ? 0 : task->tid, TASK_NEW);
    child->vforked_from = flags & CLONE_VFORK ? task->tid : 0;
    loop->half_announced = 0;

    struct unclaimed *early = map_remove(&loop->unclaimed, (uint64_t)tid);
    if (early)
        stop_queue_push(&loop->stops, &early->stop);
    free(early);
}

/* A thread other than the leader takes the leader's id when it executes a program. */
bool lifecycle_exec(struct task *task, const struct stop *stop)
{
    struct process *process = task->process;
    struct loop *loop = process->space->loop;
    struct task *former = loop_task(loop, ptrace_event_thread(task->tid));
    bool is_silent = process->state == PROCESS_SILENT;
    bool is_first = process->state == PROCESS_STARTING;
    bool in_syscall = (former ? former : task)->in_syscall;
    jobs_cancel(process->space, task);
    if (!is_silent)
        loop->observer->executing(loop->observer, task, former ? former : task);
    if (former && former != task)
        task_remove(former, NULL);
    if (is_silent) {
        ptrace_detach(task->tid, 0);
        task_remove(task, NULL);
        return false;
    }

    unlink_from_space(task);
    space_leave(process->space, process->may_orphan);
    process->space = space_new(loop, task->tid, SPACE_EXECUTED, NULL);
    process->space->processes++;
    process->may_orphan = false;
    process->state = PROCESS_FOLLOWED;
    *task = (struct task){.tid = task->tid,
                          .process = process,
                          .state = TASK_STOPPED,
                          .stop = *stop,
                          .in_syscall = in_syscall};
    link_to_space(task);
    if (is_first) {
        error_free(launch_outcome(loop->launch));
        loop->launch = NULL;
    }
    loop->observer->executed(loop->observer, task, is_first);
    return true;
}

void lifecycle_exit(struct task *task, const struct stop *stop)
{
    struct process *process = task->process;
    struct loop *loop = process->space->loop;
    if (process->state == PROCESS_STARTING) {
        loop_fail(loop, launch_outcome(loop->launch));
        loop->launch = NULL;
    }
    if (task->tid == loop->command && !loop->command_exit.tid)
        loop->command_exit = *stop;
    process->may_orphan |= WIFSIGNALED(stop->status);
    task_remove(task, stop);
}

struct task *lifecycle_meet_stranger(struct loop *loop, const struct stop *stop)
{
    /* A leader that had ended before we came has no task, until a thread takes its id. */
    const struct task *former =
        stop->kind == STOP_EXEC ? loop_task(loop, ptrace_event_thread(stop->tid)) : NULL;
    if (former)
        return task_add(former->process, stop->tid, 0, TASK_RUNNING);
    struct unclaimed *unclaimed = NEW(struct unclaimed);
    *unclaimed = (struct unclaimed){*stop, clock_now_ns()};
    free(map_put(&loop->unclaimed, (uint64_t)stop->tid, unclaimed));
    return NULL;
}

/* One with our seccomp filter needs a tracer. */
static void release_orphan(struct loop *loop, const struct stop *stop)
{
    lifecycle_scrub_child(loop, NULL, stop->tid);
    if (!loop->uses_seccomp) {
        ptrace_detach(stop->tid, 0);
        return;
    }
    struct process *process = process_new(loop, stop->tid, stop->tid, NULL, SPACE_UNKNOWN);
    process->has_our_filter = true;
    task_add(process, stop->tid, 0, TASK_NEW);
    stop_queue_push(&loop->stops, stop);
}

void lifecycle_release_orphans(struct loop *loop, bool all)
{
    pid_list orphans = {0};
    uint64_t now = clock_now_ns();
    MAP_EACH (entry, &loop->unclaimed) {
        const struct unclaimed *unclaimed = entry->value;
        if (all || now - unclaimed->since_ns > orphan_patience_ns)
            VECTOR_PUSH(&orphans, unclaimed->stop.tid);
    }
    VECTOR_EACH (tid, &orphans) {
        struct unclaimed *unclaimed = map_remove(&loop->unclaimed, (uint64_t)*tid);
        if (unclaimed->stop.kind != STOP_EXITED)
            release_orphan(loop, &unclaimed->stop);
        free(unclaimed);
    }
    VECTOR_FREE(&orphans);
}
