#include "engine/core/events.h"

#include "code/nondumpable.h"
#include "code/undo.h"
#include "engine/core/backlog.h"
#include "engine/core/budget.h"
#include "engine/core/hits.h"
#include "engine/core/modules.h"
#include "engine/core/policy.h"
#include "engine/core/setid.h"
#include "engine/core/syscalls.h"
#include "engine/core/tampering.h"

static struct core *core_of(struct observer *observer)
{
    return CONTAINER_OF(observer, struct core, observer);
}

/* Ends a handler. Our records must be ahead of those that the thread goes on to make in an agent,
 * and on a terminal ahead of what it prints. */
static void deliver(struct core *core)
{
    if (UNLIKELY(core->has_barriers))
        core->engines[ENGINE_PATCH]->poll(core->engines[ENGINE_PATCH]);
    else if (!core->recorder.pending.size)
        return;
    recorder_deliver(&core->recorder);
    if (core->config->in_step)
        core->consumer->flush(core->consumer);
}

/* Spaces. */

static void on_scrub(struct observer *self, struct space *parent, struct space *copy)
{
    struct core *core = core_of(self);
    struct remote_memory *memory = &copy->base.memory;
    bool has_edits = parent && parent->base.abi, scrubbed = true;
    if (memory->fd < 0) {
        if (has_edits && !nondumpable_scrub(space_edits(parent), memory->tid))
            report(core->reporter,
                   "process %d may die of breakpoints that it has inherited, as its memory is "
                   "closed to us; run ltrace as root, with CAP_SYS_PTRACE",
                   memory->tid);
        return;
    }
    if (has_edits)
        scrubbed = edits_scrub(space_edits(parent), memory);
    scrubbed &= retired_traps_scrub(&core->retired, memory);
    if (!scrubbed && !remote_memory_is_gone(memory))
        report(core->reporter,
               "process %d may die of breakpoints that it has inherited, as its code cannot be "
               "written",
               memory->tid);
}

static void inherit(struct core *core, struct space *space, struct space *parent)
{
    struct traced_space *traced = traced_space(space);
    if (space->base.memory.fd < 0) {
        on_scrub(&core->observer, parent, space);
        return;
    }
    space_inherit(&space->base, &parent->base);
    on_scrub(&core->observer, NULL, space);
    edits_inherit(&traced->edits, space_edits(parent));
    traced->search = traced_space(parent)->search;
    traced->has_own_traps = traced_space(parent)->has_own_traps;
    policy_inherit(space, parent);
    backlog_inherit(space, parent);
    if (traced->search == SEARCH_NOT_BEGUN)
        return;
    ENGINES_TELL(core, space_started, space, parent);
    modules_update(space);
}

static void on_space_added(struct observer *self, struct space *space, struct space *parent)
{
    edits_init(space_edits(space), space);
    if (space->origin == SPACE_ATTACHED)
        modules_read_program(space);
    else if (parent && parent->base.abi)
        inherit(core_of(self), space, parent);
}

static void on_space_removed(struct observer *self, struct space *space, bool abruptly)
{
    struct core *core = core_of(self);
    ENGINES_TELL(core, space_ended, space);
    if (abruptly)
        edits_retire(space_edits(space), NULL, &core->retired);
    edits_free(space_edits(space));
    policy_space_ended(space);
    backlog_drop(space);
}

/* Threads. */

static void announce(struct core *core, const struct task *task, pid_t forked_from)
{
    struct record_thread thread = {(uint32_t)task->process->pid, (uint32_t)forked_from};
    if (task_is_shown(task))
        recorder_add(&core->recorder,
                     &(struct record){.kind = RECORD_THREAD, .thread = (uint32_t)task->tid},
                     &thread, sizeof thread);
}

static void on_task_added(struct observer *self, struct task *task, pid_t forked_from)
{
    struct core *core = core_of(self);
    announce(core, task, forked_from);
    if (core->budget)
        budget_task_added(task);
    thread_names_begin(task);
    if (task->state == TASK_RUNNING)
        sightings_task_seized(task);
    core_debug(core, DEBUG_PROCESSES, "tracing thread %d of process %d", task->tid,
               task->process->pid);
    if (traced_space(task_space(task))->search != SEARCH_NOT_BEGUN)
        deliver(core);
}

static void on_task_removed(struct observer *self, struct task *task, const struct stop *exit)
{
    struct core *core = core_of(self);
    if (core->budget)
        budget_task_removed(task);
    ENGINES_TELL(core, task_ended, task);
    if (!exit || task->process->state != PROCESS_FOLLOWED)
        return;
    thread_names_end(task);
    recorder_add(&core->recorder,
                 &(struct record){.kind = RECORD_EXIT,
                                  .thread = (uint32_t)task->tid,
                                  .code = (uint16_t)exit->status},
                 NULL, 0);
    deliver(core);
}

static void on_executing(struct observer *self, struct task *leader, struct task *former)
{
    struct core *core = core_of(self);
    struct traced_task *traced = traced_task(leader);
    ENGINES_TELL(core, task_ended, former);
    ENGINES_TELL(core, task_ended, leader);
    if (leader->process->state != PROCESS_STARTING)
        recorder_add(&core->recorder,
                     &(struct record){.kind = RECORD_EXEC,
                                      .thread = (uint32_t)leader->tid,
                                      .probe = former == leader ? 0 : (uint32_t)former->tid},
                     NULL, 0);
    traced->syscall = traced_task(former)->syscall;
    traced->syscall_kept = traced_task(former)->syscall_kept;

    /* If we attached in the middle of this exec, the old space's memory is the new program's. */
    struct space *old = task_space(leader);
    if (old->origin == SPACE_ATTACHED && old->processes == 1 && old->base.abi)
        edits_undo(space_edits(old));
}

static void on_executed(struct observer *self, struct task *task, bool is_first)
{
    struct core *core = core_of(self);
    if (is_first)
        announce(core, task, 0);
    thread_names_begin(task);
    traced_task(task)->vigil.state = VIGIL_NONE;
    deliver(core);
    setid_explain_loss(task);
    modules_read_program(task_space(task));
    modules_search(task_space(task));
}

/* Stops. */

static void on_paused(struct observer *self, struct task *task, bool is_new)
{
    struct core *core = core_of(self);
    sightings_task_paused(task);
    if (is_new)
        ENGINES_TELL(core, task_started, task);
    else
        ENGINES_TELL(core, idle, task);
    deliver(core);
}

static int on_signalled(struct observer *self, struct task *task)
{
    int signal = hits_handle_signal(task);
    deliver(core_of(self));
    return signal;
}

static void on_syscall(struct observer *self, struct task *task, const struct syscall_stop *stop)
{
    if (UNLIKELY(setid_needs_watching(task)))
        setid_watch_syscall(task, stop);
    syscalls_record(task, stop);
    deliver(core_of(self));
}

static void on_delayed(struct observer *self, struct task *task, uint64_t start_ns, uint64_t end_ns)
{
    struct core *core = core_of(self);
    if (!task_is_shown(task))
        return;
    recorder_add(&core->recorder,
                 &(struct record){.kind = RECORD_DELAY,
                                  .thread = (uint32_t)task->tid,
                                  .frame = end_ns - start_ns,
                                  .address = end_ns},
                 NULL, 0);
    recorder_deliver(&core->recorder);
    ENGINES_TELL(core, delayed, task, end_ns - start_ns);
}

static bool wants_syscalls(struct observer *self, const struct task *task)
{
    (void)self;
    return syscalls_are_wanted(task) || setid_needs_watching(task);
}

static int on_fix_up(struct observer *self, struct task *task)
{
    (void)self;
    tampering_end_syscall(task, &(int64_t){0});
    return hits_fix_up(task);
}

const struct observer events_observer = {
    .space_size = sizeof(struct traced_space),
    .task_size = sizeof(struct traced_task),
    .space_added = on_space_added,
    .space_removed = on_space_removed,
    .scrub = on_scrub,
    .task_added = on_task_added,
    .task_removed = on_task_removed,
    .executing = on_executing,
    .executed = on_executed,
    .paused = on_paused,
    .signalled = on_signalled,
    .syscall = on_syscall,
    .delayed = on_delayed,
    .wants_syscalls = wants_syscalls,
    .fix_up = on_fix_up,
};
