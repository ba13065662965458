/* Takes hold of running processes and of the command. */
#include "base/clock.h"
#include "engine/breakpoint/hold.h"
#include "engine/breakpoint/modules.h"
#include "engine/breakpoint/syscalls.h"
#include "engine/breakpoint/tasks.h"
#include "probe/variables.h"

#include <errno.h>
#include <unistd.h>

static struct process *find_process(const struct engine *engine, pid_t pid)
{
    MAP_EACH (entry, &engine->tasks) {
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

static bool is_named(const struct trace_config *config, pid_t pid)
{
    VECTOR_EACH (named, &config->pids)
        if (*named == pid)
            return true;
    return false;
}

static struct process *add_process(struct engine *engine, pid_t pid, pid_t live_thread,
                                   struct trap_space *shared)
{
    if (shared) {
        struct process *process = NEW(struct process);
        bool shown = engine->config->follow || is_named(engine->config, pid);
        *process = (struct process){.pid = pid, .space = shared, .silent = !shown};
        shared->users++;
        return process;
    }
    struct process *process = process_new(engine, pid, live_thread);
    process->space->attached = true;
    modules_read_program(engine, process->space);
    return process;
}

/* A thread that was making a child when we seized it makes an untraced one, which must not meet
 * a breakpoint. So let each finish what it does, and look again until no thread is new. */
static struct error *seize_process(struct engine *engine, pid_t pid, struct trap_space *shared)
{
    struct process *process = NULL;
    struct error *error = NULL;
    for (bool found = true; found && !error;) {
        pid_list threads = {0};
        proc_list_threads(pid, &threads);
        found = false;
        VECTOR_EACH (tid, &threads) {
            int refusal = engine_task(engine, *tid) ? -1 : seize(*tid);
            if (refusal > 0)
                error = ptrace_explain_refusal(*tid, refusal);
            if (refusal > 0)
                break;
            if (refusal < 0)
                continue;
            process = process ? process : add_process(engine, pid, *tid, shared);
            struct task *task = task_add(engine, process, *tid, 0);
            hold_request(task, !syscalls_wanted(engine, task));
            found = true;
        }
        VECTOR_FREE(&threads);
        hold_wait(engine);
    }
    return error;
}

/* Other processes in the same memory will meet the breakpoints too. */
static struct error *seize_sharers(struct engine *engine, const struct process *first)
{
    pid_t member = first->space->base.memory.tid;
    pid_list sharers = {0};
    struct error *error = NULL;
    proc_list_sharers(member, &sharers);
    for (size_t i = 0; i < sharers.count && !error; i++) {
        pid_t pid = sharers.items[i];
        if (find_process(engine, pid))
            continue;
        error = seize_process(engine, pid, first->space);
        struct process *process = find_process(engine, pid);
        if (process && !proc_shares_memory(member, pid)) /* its exec has come first */
            process->unwanted = ptrace_interrupt(pid);
    }
    VECTOR_FREE(&sharers);
    return error ? error_wrap(error, "process %d shares its memory with another", first->pid)
                 : NULL;
}

static struct error *attach(struct engine *engine, pid_t wanted)
{
    struct proc_status status;
    if (!proc_read_status(wanted, &status))
        return ptrace_explain_refusal(wanted, ESRCH);
    if (find_process(engine, status.process))
        return NULL;
    struct error *error = seize_process(engine, status.process, NULL);
    const struct process *process = find_process(engine, status.process);
    if (error)
        return error;
    return process ? seize_sharers(engine, process) : ptrace_explain_refusal(wanted, EPERM);
}

static struct error *start_command(struct engine *engine, struct launch *launch)
{
    bool filtered = trap_uses_seccomp(engine->config);
    int refusal = ptrace_seize(launch->pid, filtered);
    if (refusal)
        return ptrace_explain_refusal(launch->pid, refusal);
    struct process *process = process_new(engine, launch->pid, launch->pid);
    process->is_command = process->starting = true;
    process->filtered = filtered;
    task_add(engine, process, launch->pid, 0);
    engine->launch = launch;
    launch_release(launch);
    return NULL;
}

/* Threads that were stopped run on before the slow part, the reading of symbols. */
static void populate(struct engine *engine)
{
    engine_dispatch_queued(engine);
    engine_resume_ready(engine);
    MAP_EACH (entry, &engine->tasks) {
        const struct task *task = entry->value;
        struct trap_space *space = task_space(task);
        struct proc_status status;
        if (space->populated || !proc_read_status(task->tid, &status) || status.state == 'Z')
            continue;
        space->base.memory.tid = task->tid;
        space->attached = true;
        modules_populate(engine, space);
    }
    recorder_deliver(&engine->recorder);
}

struct error *trap_start(struct engine *engine, struct launch *launch)
{
    if (engine->config->prototype_paths.count)
        registry_library(engine->registry, abi_all[0]);
    struct record_start start = {clock_read_ns(CLOCK_REALTIME)};
    recorder_add(&engine->recorder, &(struct record){.kind = RECORD_START}, &start, sizeof start);

    struct error *error = proc_check();
    if (!error)
        error = variables_check(engine->registry, &engine->config->variables);
    for (size_t i = 0; i < engine->config->pids.count && !error; i++)
        error = attach(engine, engine->config->pids.items[i]);
    if (!error)
        populate(engine);
    if (!error && launch)
        error = start_command(engine, launch);
    if (error && launch)
        launch_cancel(launch);
    return error;
}
