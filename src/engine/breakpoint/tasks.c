#include "engine/breakpoint/tasks.h"

#include "base/clock.h"
#include "engine/breakpoint/modules.h"
#include "engine/breakpoint/rights.h"
#include "engine/breakpoint/unreachable.h"

#include <sched.h>
#include <sys/wait.h>

static const uint64_t orphan_patience_ns = 2 * NS_PER_SECOND;

struct unclaimed {
    struct stop stop;
    uint64_t since_ns;
};

static struct trap_space *space_new(struct engine *engine, pid_t tid)
{
    struct trap_space *space = NEW(struct trap_space);
    space->users = 1;
    struct error *error = space_open(&space->base, tid, engine->store, engine->cache);
    struct proc_status status;
    if (error && proc_read_status(tid, &status) && status.state != 'Z')
        report(engine->reporter, "%s; its library calls are not shown unless ltrace runs as root",
               error_message(error));
    error_free(error);
    breakpoints_init(&space->breakpoints, &space->base);
    return space;
}

/* With `abruptly`, another thread may have been killed in the middle of a fork. */
static void space_leave(struct engine *engine, struct trap_space *space, bool abruptly)
{
    if (--space->users > 0)
        return;
    if (engine->accelerator)
        engine->accelerator->space_ended(engine->accelerator, space);
    if (abruptly)
        breakpoints_bury(&space->breakpoints, NULL, &engine->graveyard);
    breakpoints_free(&space->breakpoints);
    scratch_free(&space->scratch);
    frames_free(&space->frames);
    VECTOR_FREE(&space->semaphores);
    map_free(&space->replays);
    space_close(&space->base);
    free(space);
}

struct process *process_new(struct engine *engine, pid_t pid, pid_t live_thread)
{
    struct process *process = NEW(struct process);
    *process = (struct process){.pid = pid, .space = space_new(engine, live_thread)};
    return process;
}

static void announce(struct engine *engine, const struct task *task, pid_t forked_from)
{
    struct record_thread thread = {(uint32_t)task->process->pid, (uint32_t)forked_from};
    if (task_is_shown(task))
        recorder_add(&engine->recorder,
                     &(struct record){.kind = RECORD_THREAD, .thread = (uint32_t)task->tid},
                     &thread, sizeof thread);
}

struct task *task_add(struct engine *engine, struct process *process, pid_t tid, pid_t forked_from)
{
    struct task *task = NEW(struct task);
    task->tid = tid;
    task->process = process;
    process->was_threaded |= process->tasks++ > 0;
    map_put(&engine->tasks, (uint64_t)tid, task);
    announce(engine, task, forked_from);
    engine_debug(engine, DEBUG_PROCESSES, "tracing thread %d of process %d", tid, process->pid);
    return task;
}

void task_remove(struct engine *engine, struct task *task)
{
    struct process *process = task->process;
    if (engine->accelerator)
        engine->accelerator->task_ended(engine->accelerator, task);
    map_remove(&engine->tasks, (uint64_t)task->tid);
    free(task);
    if (--process->tasks == 0) {
        space_leave(engine, process->space, process->was_threaded || process->killed);
        free(process);
    }
}

void tasks_scrub_child(struct engine *engine, struct trap_space *parent, pid_t child)
{
    struct remote_memory memory;
    struct error *error = remote_memory_open(&memory, child, engine->cache);
    error_free(error);
    if (error && parent && parent->base.abi)
        unreachable_scrub(engine, parent, child);
    if (error)
        return;
    if (parent && parent->base.abi) {
        breakpoints_scrub(&parent->breakpoints, &memory);
        modules_lower_semaphores(parent, &memory);
        if (engine->accelerator)
            engine->accelerator->scrub(engine->accelerator, parent, &memory);
    }
    graveyard_scrub(&engine->graveyard, &memory);
    remote_memory_close(&memory);
}

/* The parent's other threads have run on since the fork, so its tables may be ahead of the copy. */
static struct trap_space *space_fork(struct engine *engine, struct trap_space *parent, pid_t child)
{
    struct trap_space *space = space_new(engine, child);
    if (!parent->base.abi)
        return space;
    if (space->base.memory.fd < 0) {
        unreachable_scrub(engine, parent, child);
        return space;
    }
    space_inherit(&space->base, &parent->base);
    space->populated = parent->populated;
    space->sees_leaps = parent->sees_leaps;
    graveyard_scrub(&engine->graveyard, &space->base.memory);
    breakpoints_inherit(&space->breakpoints, &parent->breakpoints);
    scratch_inherit(&space->scratch, &parent->scratch, &space->base);
    frames_inherit(&space->frames, &parent->frames);
    VECTOR_EACH (semaphore, &parent->semaphores)
        VECTOR_PUSH(&space->semaphores, *semaphore);
    if (engine->accelerator)
        engine->accelerator->space_forked(engine->accelerator, parent, space);
    if (space->populated)
        modules_update(engine, space);
    return space;
}

static struct process *child_process(struct engine *engine, const struct process *parent, pid_t pid,
                                     bool shares_memory)
{
    bool followed = engine->config->follow;
    struct process *process = NEW(struct process);
    *process = (struct process){.pid = pid,
                                .space = parent->space,
                                .silent = !followed,
                                .unwanted = !followed && !shares_memory,
                                .filtered = parent->filtered,
                                .own_traps = parent->own_traps};
    if (followed && !shares_memory)
        process->space = space_fork(engine, parent->space, pid);
    else
        process->space->users++;
    if (process->unwanted)
        tasks_scrub_child(engine, parent->space, pid);
    return process;
}

static uint64_t clone_flags(const struct task *task)
{
    const struct abi *abi = task_abi(task) ? task_abi(task) : abi_all[0];
    return ptrace_clone_flags(task->tid, abi, &task_space(task)->base.memory.reader);
}

void tasks_handle_clone(struct engine *engine, struct task *task)
{
    uint64_t flags = clone_flags(task);
    pid_t tid = ptrace_event_thread(task->tid); /* if this works, so has the line before */
    if (!tid || (engine_task(engine, tid) && !task->has_announced))
        return;
    task->vforking = flags & CLONE_VFORK;
    if (task->vforking && engine->accelerator) /* which must hear when the child has left */
        task->owes_pause = ptrace_interrupt(task->tid);
    if (task->has_announced) /* and the child may be gone by now */
        return;
    task->has_announced = true;
    bool is_thread = flags & CLONE_THREAD;
    struct process *process =
        is_thread ? task->process : child_process(engine, task->process, tid, flags & CLONE_VM);
    struct task *child = task_add(engine, process, tid, is_thread ? 0 : task->tid);
    child->is_new = true;
    child->vforked_from = task->vforking ? task->tid : 0;

    struct unclaimed *early = map_remove(&engine->unclaimed, (uint64_t)tid);
    if (early)
        stop_queue_push(&engine->stops, &early->stop);
    free(early);
}

/* A thread other than the leader takes the leader's id when it executes a program. */
static void replace_leader(struct engine *engine, struct task *leader, pid_t former)
{
    struct task *task = engine_task(engine, former);
    if (!task)
        return;
    leader->syscall = task->syscall;
    leader->syscall_kept = task->syscall_kept;
    task_remove(engine, task);
}

void tasks_handle_exec(struct engine *engine, struct task *task)
{
    struct process *process = task->process;
    pid_t former = ptrace_event_thread(task->tid);
    if (process->silent) {
        ptrace_detach(task->tid, 0);
        task_remove(engine, task);
        return;
    }
    if (!process->starting)
        recorder_add(&engine->recorder,
                     &(struct record){.kind = RECORD_EXEC,
                                      .thread = (uint32_t)task->tid,
                                      .probe = former == task->tid ? 0 : (uint32_t)former},
                     NULL, 0);
    recorder_deliver(&engine->recorder);
    if (former != task->tid)
        replace_leader(engine, task, former);
    if (engine->accelerator)
        engine->accelerator->task_ended(engine->accelerator, task);

    /* If we attached in the middle of this exec, the old space's memory is the new program's. */
    struct trap_space *old = process->space;
    if (old->attached && old->users == 1 && old->base.abi)
        breakpoints_lift_all(&old->breakpoints);
    space_leave(engine, old, process->was_threaded);
    process->space = space_new(engine, task->tid);
    process->was_threaded = false;
    *task = (struct task){.tid = task->tid,
                          .process = process,
                          .syscall = task->syscall,
                          .syscall_kept = task->syscall_kept};

    if (process->starting) {
        process->starting = false;
        error_free(launch_outcome(engine->launch));
        engine->launch = NULL;
        announce(engine, task, 0);
    }
    rights_explain_loss(engine, task);
    modules_read_program(engine, process->space);
    modules_populate(engine, process->space);
    engine_resume(engine, task, 0);
}

void tasks_handle_exit(struct engine *engine, struct task *task, const struct stop *stop)
{
    struct process *process = task->process;
    if (task_is_shown(task))
        recorder_add(&engine->recorder,
                     &(struct record){.kind = RECORD_EXIT,
                                      .thread = (uint32_t)task->tid,
                                      .code = (uint16_t)stop->status},
                     NULL, 0);
    recorder_deliver(&engine->recorder);
    if (process->starting) {
        engine->failure = launch_outcome(engine->launch);
        engine->launch = NULL;
    }
    if (process->is_command && task->tid == process->pid) {
        engine->command_ended = true;
        engine->command_status = stop->status;
    }
    process->killed |= WIFSIGNALED(stop->status);
    task_remove(engine, task);
}

void tasks_hold_unclaimed(struct engine *engine, const struct stop *stop)
{
    struct unclaimed *unclaimed = NEW(struct unclaimed);
    *unclaimed = (struct unclaimed){*stop, clock_now_ns()};
    free(map_put(&engine->unclaimed, (uint64_t)stop->tid, unclaimed));
}

void tasks_release_orphans(struct engine *engine, bool all)
{
    pid_list orphans = {0};
    uint64_t now = clock_now_ns();
    MAP_EACH (entry, &engine->unclaimed) {
        const struct unclaimed *unclaimed = entry->value;
        if (all || now - unclaimed->since_ns > orphan_patience_ns)
            VECTOR_PUSH(&orphans, unclaimed->stop.tid);
    }
    VECTOR_EACH (tid, &orphans) {
        struct unclaimed *unclaimed = map_remove(&engine->unclaimed, (uint64_t)*tid);
        if (unclaimed->stop.kind != STOP_EXITED) {
            tasks_scrub_child(engine, NULL, *tid);
            if (trap_uses_seccomp(engine->config)) {
                struct process *process = process_new(engine, *tid, *tid);
                process->filtered = true;
                task_add(engine, process, *tid, 0);
                stop_queue_push(&engine->stops, &unclaimed->stop);
            } else {
                ptrace_detach(*tid, 0);
            }
        }
        free(unclaimed);
    }
    VECTOR_FREE(&orphans);
}
