#include "engine/patch/release.h"

#include "base/clock.h"
#include "engine/breakpoint/hold.h"
#include "engine/patch/patches.h"
#include "engine/patch/shared.h"
#include "engine/patch/signals.h"
#include "engine/patch/threads.h"

#include <unistd.h>

/* A hook may take this long to return. */
static const uint64_t patience_ns = 2 * NS_PER_SECOND;

static bool is_inside(struct task *task)
{
    struct trap_space *space = task_space(task);
    struct registers registers;
    if (threads_is_busy(task) || (task->fast && task->fast->holds_signal))
        return true;
    if (!registers_get(task->tid, &registers))
        return false;
    address_t pc = registers_pc(&registers);
    const struct displaced_mark *mark;
    const struct module *module = space_module_at(&space->base, pc);
    return module ? module->is_ours
                  : scratch_area_at(&space->scratch, pc) &&
                        !scratch_slot_at(&space->scratch, pc, &mark);
}

/* Lets the threads that are in the agent or a thunk run for a moment. Returns false if there is one
 * that cannot. */
static bool resume_insiders(struct fast_space *space, pid_list *resumed)
{
    struct engine *engine = space->fast->engine;
    stop_queue_collect(&engine->stops, SIZE_MAX);
    resumed->count = 0;
    for (size_t i = engine->stops.next; i < engine->stops.stops.count; i++) {
        const struct stop *stop = &engine->stops.stops.items[i];
        struct task *task = engine_task(engine, stop->tid);
        if (!task || task_space(task) != space->trap || stop->kind == STOP_EXITED ||
            stop->kind == STOP_EXEC || !is_inside(task))
            continue;
        if (stop->kind == STOP_GROUP)
            return false;
        VECTOR_PUSH(resumed, task->tid);
    }
    struct stop stop;
    VECTOR_EACH (tid, resumed)
        if (stop_queue_await(&engine->stops, *tid, &stop))
            engine_dispatch(engine, &stop);
    return true;
}

/* The next tracer will write over the thunks and unmap the rings. */
static bool run_out(struct fast_space *space)
{
    pid_list resumed = {0};
    uint64_t start = clock_now_ns();
    bool possible;
    for (unsigned round = 1; (possible = resume_insiders(space, &resumed)) && resumed.count;
         round++) {
        usleep(20 * round);
        hold_space(space->fast->engine, space->trap);
        if (clock_now_ns() - start > patience_ns)
            break;
    }
    bool clean = possible && !resumed.count;
    VECTOR_FREE(&resumed);
    return clean;
}

static void release_space(struct fast_space *space, bool crashed)
{
    struct engine *engine = space->fast->engine;
    struct trap_space *trap = space->trap;
    hold_space(engine, trap);
    space->working = true;
    space->state.active = false;
    fast_write_state(space);
    patches_restore(space);

    space->state.released_cleanly = !crashed && run_out(space) && !space->was_interrupted;
    fast_write_state(space);
    if (space->state.released_cleanly)
        scratch_unlock_all(&trap->scratch, &trap->base);
    if (!crashed)
        drain_all(&space->fast->drain);
    MAP_EACH (entry, &engine->tasks) {
        struct task *task = entry->value;
        if (task_space(task) != trap)
            continue;
        fast_resend_held_signal(task);
        if (!crashed)
            threads_end(task);
    }
    if (!crashed && space->shared) {
        shared_memory_free(space->shared, space->state.released_cleanly);
        space->shared = NULL;
    }
}

void fast_release(struct fast *fast, bool crashed)
{
    for (size_t i = 0; i < fast->spaces.count; i++) {
        struct fast_space *space = fast->spaces.items[i];
        if (space->phase == AGENT_READY)
            release_space(space, crashed);
        space->phase = AGENT_REFUSED;
    }
}
