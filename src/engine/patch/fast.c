/* What the patch engine does at each event. */
#include "engine/patch/fast.h"

#include "engine/core/hits.h"
#include "engine/patch/counters.h"
#include "engine/patch/loading.h"
#include "engine/patch/patches.h"
#include "engine/patch/release.h"
#include "engine/patch/report.h"
#include "engine/patch/shared.h"
#include "engine/patch/signals.h"
#include "engine/patch/slow_calls.h"
#include "engine/patch/stub_table.h"
#include "engine/patch/stubs.h"
#include "engine/patch/thread_memory.h"
#include "engine/patch/threads.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

static struct fast *fast_of(struct engine *engine)
{
    return CONTAINER_OF(engine, struct fast, engine);
}

static void on_record(struct record_consumer *consumer, const struct record *record)
{
    drain_insert(&CONTAINER_OF(consumer, struct fast, consumer)->drain, record);
}

static uint64_t on_poll(struct engine *self)
{
    struct fast *fast = fast_of(self);
    uint64_t pause_ns = drain_all(&fast->drain);
    slow_calls_watch(fast);
    VECTOR_EACH (space, &fast->spaces) {
        uint64_t until_kick_ns = loading_kick(*space);
        pause_ns = MIN(pause_ns, until_kick_ns);
    }
    return pause_ns;
}

/* Spaces. */

/* What is known of return addresses must be learned again. */
static void new_epoch(struct fast_space *space)
{
    space->state.epoch++;
    fast_write_state(space);
}

static void inherit(struct fast_space *space, const struct fast_space *parent)
{
    space->phase = parent->phase == AGENT_LOADING ? AGENT_WANTED : parent->phase;
    space->refusal = parent->refusal;
    space->entry_point = parent->entry_point;
    space->own_malloc = parent->own_malloc;
    space->in_malloc_at = parent->in_malloc_at;
    space->agent = parent->agent;
    space->state = parent->state;
    space->prctl = parent->prctl;
    space->needs_memory = parent->phase == AGENT_READY;
    space->version = space->target->base.version - 1;
    MAP_EACH (entry, &parent->fallbacks)
        map_put(&space->fallbacks, entry->key, entry->value);

    /* The child's callers need names of their own. */
    const struct trace_config *config = space->fast->core->config;
    if (space->needs_memory && config->wants_callers)
        new_epoch(space);
    SPACE_EACH_TASK (task, parent->target)
        if (task->announced_child == fast_memory(space)->tid)
            thread_memory_copy_open_calls(task, &space->inherited_calls);
}

static void on_space_started(struct engine *self, struct space *target, struct space *parent)
{
    struct fast *fast = fast_of(self);
    struct fast_space *space = traced_space(target)->fast = NEW(struct fast_space);
    *space = (struct fast_space){.fast = fast, .target = target, .edits = space_edits(target)};
    VECTOR_PUSH(&fast->spaces, space);
    if (parent)
        inherit(space, traced_space(parent)->fast);
    else
        loading_begin(space);
    if (fast->is_releasing)
        release_space(space, false);
}

static void on_module_changed(struct engine *self, struct space *target,
                              const struct module *module, bool is_loaded)
{
    (void)self, (void)module;
    struct fast_space *space = traced_space(target)->fast;
    if (!is_loaded && space && space->phase == AGENT_READY)
        new_epoch(space);
}

static void on_space_ended(struct engine *self, struct space *target)
{
    struct fast *fast = fast_of(self);
    struct fast_space *space = traced_space(target)->fast;
    if (!space)
        return;
    VECTOR_EACH (each, &fast->spaces)
        if (*each == space)
            *each = fast->spaces.items[--fast->spaces.count];
    thread_memory_free_all(space);
    stub_table_free(space);
    if (space->shared)
        shared_memory_free(space->shared, false);
    buffer_free(&space->inherited_calls);
    map_free(&space->thunks);
    map_free(&space->fallbacks);
    map_free(&space->thread_pointers);
    free(space);
}

static address_t true_return_address(struct engine *self, struct space *target, address_t address)
{
    (void)self;
    return stubs_origin(traced_space(target)->fast, address);
}

/* Threads. */

static bool is_ready(const struct task *task)
{
    const struct fast_space *space = task_fast_space(task);
    return space && space->phase == AGENT_READY;
}

static void on_task_started(struct engine *self, struct task *task)
{
    (void)self;
    if (!is_ready(task))
        return;
    struct fast_space *space = task_fast_space(task);
    if (space->needs_memory)
        threads_reset(space, task);
    space->needs_memory = false;
    threads_bind(task);
    thread_memory_inherit(task, &space->inherited_calls);
}

static void on_task_ended(struct engine *self, struct task *task)
{
    (void)self;
    threads_end(task);
}

static void on_idle(struct engine *self, struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    if (!space || space->target->jobs || task_is_dying(task) || fast_of(self)->is_releasing)
        return;
    if (space->phase == AGENT_READY)
        patches_catch_up(task);
    else
        loading_attempt(task);
}

static void on_delayed(struct engine *self, struct task *task, uint64_t delay_ns)
{
    (void)self;
    if (is_ready(task))
        thread_memory_excuse(task, delay_ns);
}

static enum verdict on_signal(struct engine *self, struct task *task)
{
    (void)self;
    threads_note_stop(task);
    return is_ready(task) ? signals_intercept(task) : VERDICT_DECLINED;
}

/* Traps. */

/* A filter needs no_new_privs first, unless root installs it. Strict mode forbids the counter too.
 */
static void foresee_sandbox(struct fast_space *space, struct task *task)
{
    struct capture_registers values;
    task_abi(task)->arguments(&task->registers, 0, values.words, &values.stack);
    int option = (int)values.words[0];
    if (option != PR_SET_NO_NEW_PRIVS && option != PR_SET_SECCOMP && option != PR_SET_TSC)
        return;
    if (!space->state.confined) {
        shared_memory_reserve(task);
        stub_table_reserve(task);
    }
    space->state.confined = true;
    if (option == PR_SET_TSC ||
        (option == PR_SET_SECCOMP && values.words[1] == SECCOMP_MODE_STRICT))
        space->state.clock = AGENT_CLOCK_NONE;
    fast_write_state(space);
}

static enum verdict hit_ours(struct fast_space *space, struct task *task, struct edit *edit)
{
    address_t address = edit->address;
    if (address == space->entry_point) {
        loading_reach_start(space, edit);
    } else if (address == space->own_malloc) {
        loading_reach_malloc(space);
    } else if (address == space->agent.stop) {
        hits_pass(task, edit);
        return threads_settle(task);
    } else if (address == space->prctl) {
        foresee_sandbox(space, task);
    } else if (!scratch_area_at(&space->edits->scratch, address)) {
        if (stubs_step_aside(task))
            slow_calls_announce_enclosing(task);
    } else if (space->state.active && stubs_supply(task, edit)) {
        task_go_to(task, address - thunk_layout.breakpoint + thunk_layout.entry);
        return VERDICT_RESUME;
    }
    return VERDICT_DECLINED;
}

static enum verdict on_hit(struct engine *self, struct task *task, struct edit *edit)
{
    struct fast_space *space = task_fast_space(task);
    if (!space || space->phase == AGENT_REFUSED)
        return VERDICT_DECLINED;
    threads_note_stop(task);
    if (threads_is_busy(task)) { /* with a request, or in a hook, whose calls are not traced */
        if (edit->address == space->agent.stop)
            thread_memory_serve(task);
        hits_pass(task, edit);
        return VERDICT_RESUME;
    }
    enum verdict verdict =
        edit->roles & ROLE_AGENT ? hit_ours(space, task, edit) : VERDICT_DECLINED;
    if (verdict == VERDICT_DECLINED && edit->sites.count)
        slow_calls_announce_enclosing(task);
    enum fallback reason = (enum fallback)(uintptr_t)map_get(&space->fallbacks, edit->address);
    if (verdict == VERDICT_DECLINED && reason && task_is_shown(task))
        VECTOR_EACH (site, &edit->sites)
            if (site->kind != SITE_IMPORT_LOAD && site->kind != SITE_RESOLVER)
                fast_note_hit(fast_of(self), site->probe, reason);
    return verdict;
}

static void on_calls_left(struct engine *self, struct task *task, address_t stack)
{
    (void)self;
    if (is_ready(task))
        slow_calls_leave(task, stack);
}

static void on_release(struct engine *self, bool crashed)
{
    struct fast *fast = fast_of(self);
    fast->is_releasing = true;
    VECTOR_EACH (space, &fast->spaces)
        release_space(*space, crashed);
}

/* For the budget. */

_Static_assert((int)PERIOD_NEVER == (int)AGENT_NEVER && (int)PERIOD_MAX <= (int)AGENT_MAX_PERIOD,
               "the agent takes periods as they are");

static void set_period(struct engine *self, uint32_t probe_id, unsigned period)
{
    counters_set_period(fast_of(self), probe_id, period);
}

static void withdraw(struct engine *self, uint32_t probe_id)
{
    VECTOR_EACH (space, &fast_of(self)->spaces)
        if ((*space)->phase == AGENT_READY)
            patches_withdraw_probe(*space, probe_id);
}

/* On the high side of what tests/bench measures, since a real program has colder caches. */
static double traced_call_ns(const struct trace_config *config)
{
    if (config->digest.sums)
        return config->digest.statistics ? 90 : 50;
    if (config->digest.narrows) /* which notes the application's innermost frame at each entry */
        return config->app_depth ? 140 : 80;
    return 150 + 10.0 * config->backtrace_depth + 10.0 * config->app_depth;
}

struct error *fast_new(struct core *core, struct fast **out)
{
    struct fast *fast = *out = NEW(struct fast);
    fast->core = core;
    fast->consumer.consume = on_record;
    fast->engine = (struct engine){
        .space_started = on_space_started,
        .space_ended = on_space_ended,
        .module_changed = on_module_changed,
        .task_started = on_task_started,
        .task_ended = on_task_ended,
        .hit = on_hit,
        .signal = on_signal,
        .idle = on_idle,
        .delayed = on_delayed,
        .poll = on_poll,
        .release = on_release,
        .calls_left = on_calls_left,
        .true_return_address = true_return_address,
        .explain = report_explain,
        .next_calls = counters_next,
        .set_period = set_period,
        .withdraw = withdraw,
        .traced_call_ns = traced_call_ns(core->config),
        .skipped_call_ns = 8,
    };
    drain_init(&fast->drain, core->consumer, core->reporter);
    core->engines[ENGINE_PATCH] = &fast->engine;
    core->recorder.consumer = &fast->consumer;
    struct error *error = payload_open_agent(&fast->agent);
    if (!error && core->config->hook_path)
        error = payload_open_hook(&fast->hook, core->config->hook_path);
    return error;
}

void fast_free(struct fast *fast)
{
    drain_free(&fast->drain);
    payload_close(&fast->agent);
    payload_close(&fast->hook);
    VECTOR_FREE(&fast->spaces);
    VECTOR_FREE(&fast->counted);
    VECTOR_EACH (refusal, &fast->refusals)
        free(*refusal);
    VECTOR_FREE(&fast->refusals);
    map_free(&fast->counters);
    map_free(&fast->hits);
    error_free(fast->hook_error);
    free(fast);
}
