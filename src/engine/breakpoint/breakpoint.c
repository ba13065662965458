/* What the breakpoint engine does at each event. */
#include "engine/breakpoint/breakpoint.h"

#include "code/displaced.h"
#include "engine/breakpoint/calls.h"
#include "engine/breakpoint/nonlocal_exits.h"
#include "engine/breakpoint/returns.h"
#include "engine/core/hits.h"

static void on_space_started(struct engine *self, struct space *space, struct space *parent)
{
    (void)self;
    struct breakpoint_space *own = traced_space(space)->breakpoint = NEW(struct breakpoint_space);
    own->space = space;
    own->frames.dropped = returns_unwatch;
    const struct trace_config *config = space_core(space)->config;
    if (!parent && config->times_left_calls && config->engine == CHOOSE_FAST &&
        space_edits(space)->by_address.count)
        nonlocal_exits_watch(own);
    if (!parent)
        return;
    own->sees_nonlocal_exits = traced_space(parent)->breakpoint->sees_nonlocal_exits;
    frames_inherit(&own->frames, &traced_space(parent)->breakpoint->frames);
}

static void on_space_ended(struct engine *self, struct space *space)
{
    (void)self;
    struct breakpoint_space *own = traced_space(space)->breakpoint;
    if (own)
        frames_free(&own->frames);
    free(own);
}

static void on_module_changed(struct engine *self, struct space *space, const struct module *module,
                              bool is_loaded)
{
    (void)self;
    struct breakpoint_space *own = traced_space(space)->breakpoint;
    if (own && !is_loaded)
        returns_forget_module(own, module);
    else if (own && own->sees_nonlocal_exits)
        nonlocal_exits_want(own, module);
}

static enum verdict on_hit(struct engine *self, struct task *task, struct edit *edit)
{
    (void)self;
    if (edit->sites.count) /* first, to keep that work out of the call's duration */
        hits_prepare_pass(task, edit);
    bool is_replay = (traced_task(task)->replays = displaced_count_replay(task_edits(task), task));
    if (task_is_dying(task))
        return VERDICT_DECLINED;

    task_breakpoint_space(task)->hit = edit;
    if (edit->roles & ROLE_RETURN) /* that ends the call, so a replay does not see it again */
        calls_return(task, edit->address, edit->in_go);
    if (!is_replay && edit->roles & (ROLE_LONGJMP | ROLE_CATCH))
        nonlocal_exits_hit(task, edit);
    if (!is_replay)
        calls_enter(task, edit);
    task_breakpoint_space(task)->hit = NULL;
    bool has_skipped = calls_has_skipped(task, edit);
    returns_lift_if_spent(task_edits(task), edit);
    return has_skipped ? VERDICT_RESUME : VERDICT_DECLINED;
}

static enum verdict on_signal(struct engine *self, struct task *task)
{
    (void)self;
    if (!returns_is_hardware_hit(task))
        return VERDICT_DECLINED;
    calls_return(task, registers_pc(&task->registers), false);
    return returns_pass_hardware(task);
}

static bool awaits_return(struct engine *self, struct space *space, const struct call_frame *call)
{
    (void)self;
    const struct frame *open = frames_find(&traced_space(space)->breakpoint->frames, call->stack);
    return open && open->return_address == call->return_address;
}

static void adopt_call(struct engine *self, struct task *task, const struct call_frame *call,
                       const struct probe_site *site)
{
    (void)self;
    calls_adopt(task, call, site);
}

void breakpoint_engine_add(struct core *core)
{
    static struct engine engine = {
        .space_started = on_space_started,
        .space_ended = on_space_ended,
        .module_changed = on_module_changed,
        .hit = on_hit,
        .signal = on_signal,
        .awaits_return = awaits_return,
        .adopt_call = adopt_call,
    };
    core->engines[ENGINE_BREAKPOINT] = &engine;
}
