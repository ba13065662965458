#include "engine/patch/release.h"

#include "base/clock.h"
#include "code/displaced.h"
#include "code/jumps.h"
#include "engine/patch/shared.h"
#include "engine/patch/signals.h"
#include "engine/patch/thread_memory.h"
#include "engine/patch/threads.h"
#include "process/hold.h"
#include "process/job.h"

/* A hook may take this long to return. */
static const uint64_t run_out_patience_ns = 2 * NS_PER_SECOND;

/* A thread that has not stopped by then is in the kernel, and not between the bytes of a jump. */
static const uint64_t hold_patience_ns = 100 * NS_PER_MS;

/* The threads are held. A jump that cannot be undone leads through an idle agent, and is no harm.
 */
static void deactivate(struct fast_space *space)
{
    space->state.active = false;
    fast_write_state(space);
    if (!jumps_undo(space->edits))
        space->was_interrupted = true;
}

static void conclude(struct fast_space *space, bool is_clean, bool crashed)
{
    space->state.released_cleanly = is_clean && !space->was_interrupted;
    fast_write_state(space);
    if (space->state.released_cleanly)
        scratch_unlock_all(&space->edits->scratch, space->target);
    if (!crashed)
        drain_all(&space->fast->drain);
    SPACE_EACH_TASK (task, space->target) {
        signals_resend_held(task);
        if (!crashed)
            threads_end(task);
    }
    if (!crashed && space->shared) {
        thread_memory_free_all(space);
        shared_memory_free(space->shared, space->state.released_cleanly);
        space->shared = NULL;
    }
    space->phase = AGENT_REFUSED;
}

static bool is_inside(struct task *task)
{
    const struct fast_thread *thread = traced_task(task)->fast;
    struct registers registers;
    if (threads_is_busy(task) || (thread && thread->holds_signal))
        return true;
    if (!registers_get(task->tid, &registers))
        return false;
    address_t pc = registers_pc(&registers);
    const struct module *module = space_module_at(&task_space(task)->base, pc);
    return module ? module->is_ours : displaced_is_other_scratch(task_edits(task), pc);
}

enum insiders { INSIDERS_NONE, INSIDERS_MAY_RUN, INSIDERS_STUCK };

/* Lets the threads that are in the agent or a thunk pass the hold. */
static enum insiders find_insiders(struct space *space)
{
    enum insiders found = INSIDERS_NONE;
    SPACE_EACH_TASK (task, space) {
        struct stop stop;
        task->passes_holds =
            ptrace_current_stop(task->tid, &stop) && stop.kind != STOP_EXEC && is_inside(task);
        if (task->passes_holds)
            found = MAX(found, stop.kind == STOP_GROUP ? INSIDERS_STUCK : INSIDERS_MAY_RUN);
    }
    return found;
}

/* The next tracer will write over the thunks and unmap the rings, so threads first run out of them,
 * a moment at a time. */
struct running_out {
    struct job job;
    bool is_held;
    uint64_t since_ns; /* 0 before the first hold */
};

static enum job_request step(struct job *job)
{
    struct running_out *self = CONTAINER_OF(job, struct running_out, job);
    struct fast_space *space = traced_space(job->space)->fast;
    if (space->phase != AGENT_READY)
        return JOB_DONE;
    self->is_held = !self->is_held;
    if (self->is_held)
        return JOB_HOLD;
    if (!self->since_ns) {
        self->since_ns = clock_now_ns();
        deactivate(space);
    }
    enum insiders insiders = find_insiders(job->space);
    if (insiders == INSIDERS_MAY_RUN && clock_now_ns() - self->since_ns < run_out_patience_ns) {
        job->pause_ns += 20 * NS_PER_US;
        return JOB_PAUSE;
    }
    conclude(space, insiders == INSIDERS_NONE && job->holds_all, false);
    return JOB_DONE;
}

void release_space(struct fast_space *space, bool crashed)
{
    if (crashed && space->phase == AGENT_READY) {
        hold_space(space->target, hold_patience_ns);
        deactivate(space);
        conclude(space, false, true);
    } else if (!crashed && (space->phase == AGENT_READY || space->phase == AGENT_LOADING)) {
        struct running_out *self = NEW(struct running_out);
        self->job =
            (struct job){.step = step, .space = space->target, .patience_ns = hold_patience_ns};
        job_queue(&self->job);
    }
}
