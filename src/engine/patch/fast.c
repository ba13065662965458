/* What the fast engine does at each event of the breakpoint engine. */
#include "engine/patch/fast.h"

#include "engine/breakpoint/bypass.h"
#include "engine/breakpoint/modules.h"
#include "engine/patch/loading.h"
#include "engine/patch/patches.h"
#include "engine/patch/release.h"
#include "engine/patch/shared.h"
#include "engine/patch/signals.h"
#include "engine/patch/stubs.h"
#include "engine/patch/threads.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

enum { MAX_FRAMES_SEARCHED = 4096 };

static struct fast *fast_of(struct accelerator *accelerator)
{
    return CONTAINER_OF(accelerator, struct fast, accelerator);
}

static void on_record(struct record_consumer *consumer, const struct record *record)
{
    drain_insert(&CONTAINER_OF(consumer, struct fast, accelerator.consumer)->drain, record);
}

static uint64_t on_poll(struct accelerator *self)
{
    struct fast *fast = fast_of(self);
    uint64_t pause_ns = drain_all(&fast->drain);
    VECTOR_EACH (space, &fast->spaces) {
        uint64_t until_kick_ns = loading_kick(*space);
        pause_ns = MIN(pause_ns, until_kick_ns);
    }
    return pause_ns;
}

/* Spaces. */

static struct fast_space *space_of(struct accelerator *self, struct trap_space *trap)
{
    if (!trap->fast) {
        trap->fast = NEW(struct fast_space);
        *trap->fast = (struct fast_space){.fast = fast_of(self), .trap = trap};
        VECTOR_PUSH(&fast_of(self)->spaces, trap->fast);
    }
    return trap->fast;
}

static void on_site_added(struct accelerator *self, struct trap_space *trap,
                          struct breakpoint *breakpoint, bool unused)
{
    struct fast_space *space = space_of(self, trap);
    if (space->phase != AGENT_REFUSED)
        VECTOR_PUSH(&space->waiting, (struct waiting_place){breakpoint->address,
                                                            unused && space->phase == AGENT_READY});
}

static bool has_site(struct accelerator *self, struct trap_space *trap,
                     const struct probe_site *site)
{
    return patches_cover(space_of(self, trap), site);
}

static void on_space_populated(struct accelerator *self, struct trap_space *trap)
{
    loading_begin(space_of(self, trap));
}

/* What is known of return addresses must be learned again. */
static void new_epoch(struct fast_space *space)
{
    space->state.epoch++;
    fast_write_state(space);
}

static void on_module_removed(struct accelerator *self, struct trap_space *trap,
                              const struct module *module)
{
    struct fast_space *space = space_of(self, trap);
    patches_forget(space, module);
    if (space->phase == AGENT_READY)
        new_epoch(space);
}

static void on_space_ended(struct accelerator *self, struct trap_space *trap)
{
    struct fast *fast = fast_of(self);
    struct fast_space *space = trap->fast;
    if (!space)
        return;
    VECTOR_EACH (each, &fast->spaces)
        if (*each == space)
            *each = fast->spaces.items[--fast->spaces.count];
    if (space->shared)
        shared_memory_free(space->shared, false);
    patches_forget(space, NULL);
    map_free(&space->patches);
    map_free(&space->thunks);
    map_free(&space->fallbacks);
    VECTOR_FREE(&space->waiting);
    free(space);
    trap->fast = NULL;
}

static void on_space_forked(struct accelerator *self, struct trap_space *trap,
                            struct trap_space *child)
{
    const struct fast_space *parent = trap->fast;
    if (!parent)
        return;
    struct fast_space *space = space_of(self, child);
    space->phase = parent->phase;
    space->awaits_start = parent->awaits_start;
    space->entry_point = parent->entry_point;
    space->hook_postponed = parent->hook_postponed;
    space->agent = parent->agent;
    space->state = parent->state;
    space->prctl = parent->prctl;
    space->needs_memory = parent->phase == AGENT_READY;
    space->version = child->base.version - 1;
    VECTOR_EACH (place, &parent->waiting)
        VECTOR_PUSH(&space->waiting, (struct waiting_place){place->address, false});
    MAP_EACH (entry, &parent->fallbacks)
        map_put(&space->fallbacks, entry->key, entry->value);
    patches_inherit(space, parent);

    /* The child's callers need names of their own. */
    const struct trace_config *config = space->fast->engine->config;
    if (space->needs_memory && (config->wants_callers || config->backtrace_depth))
        new_epoch(space);
}

static void scrub(struct accelerator *self, struct trap_space *trap, struct remote_memory *copy)
{
    (void)self;
    const struct fast_space *space = trap->fast;
    if (!space || !space->agent.state)
        return;
    remote_memory_write(copy, fast_last_state(space) + offsetof(struct agent_state, active),
                        &(uint32_t){0}, sizeof space->state.active);
    patches_scrub(space, copy);
}

static void hide(struct accelerator *self, struct trap_space *trap, address_t from, uint8_t *bytes,
                 size_t size)
{
    patches_hide(space_of(self, trap), from, bytes, size);
}

static address_t true_site(struct accelerator *self, struct trap_space *trap, address_t site)
{
    (void)self;
    return trap->fast ? stubs_origin(trap->fast, site) : site;
}

/* Threads. */

static bool is_ready(const struct task *task)
{
    const struct fast_space *space = task_fast_space(task);
    return space && space->phase == AGENT_READY;
}

static void on_task_started(struct accelerator *self, struct task *task)
{
    (void)self;
    if (!is_ready(task))
        return;
    struct fast_space *space = task_fast_space(task);
    if (space->needs_memory)
        threads_reset(space, task);
    space->needs_memory = false;
    threads_bind(task);
}

static void on_task_ended(struct accelerator *self, struct task *task)
{
    (void)self;
    threads_end(task);
}

static void on_idle(struct accelerator *self, struct task *task)
{
    (void)self;
    struct fast_space *space = task_fast_space(task);
    if (!space || space->working || task->lost || !space->trap->populated)
        return;
    space->working = true;
    if (space->phase == AGENT_WANTED)
        loading_attempt(task);
    if (space->phase == AGENT_READY && !task->lost) {
        if (space->version != space->trap->base.version)
            loading_refresh(task);
        if (space->waiting.count)
            patches_apply(task);
        if (!task->fast || !task->fast->binding)
            threads_bind(task);
    }
    space->working = false;
}

static bool on_signal(struct accelerator *self, struct task *task, int signal)
{
    (void)self;
    return is_ready(task) && fast_intercept_signal(task, signal);
}

static bool is_busy(struct accelerator *self, const struct task *task)
{
    (void)self;
    return threads_is_busy(task);
}

/* Breakpoints. */

static void go_to(struct task *task, address_t pc)
{
    registers_move(&task->registers, pc, registers_stack(&task->registers));
    if (!task->lost)
        registers_set_pc_only(task->tid, &task->registers);
}

static void give_up_role(struct trap_space *trap, struct breakpoint *breakpoint, unsigned roles)
{
    breakpoint->roles &= ~roles;
    if (!breakpoint->roles && !breakpoint->sites.count)
        breakpoint_lift(&trap->breakpoints, breakpoint);
}

static bool awaits_return(const struct frames *frames, address_t site)
{
    if (frames->count > MAX_FRAMES_SEARCHED)
        return true;
    for (const struct frame *frame = frames->newest; frame; frame = frame->older)
        if (frame->return_address == site)
            return true;
    return false;
}

/* Breakpoints that served calls before their functions were patched would slow them for ever. */
static void drop_spent_roles(struct trap_space *trap, struct breakpoint *breakpoint)
{
    if (breakpoint->roles & ROLE_RETURN && !awaits_return(&trap->frames, breakpoint->address))
        give_up_role(trap, breakpoint, ROLE_RETURN);
    if (breakpoint->roles & (ROLE_LONGJMP | ROLE_CATCH) && !trap->frames.count) {
        give_up_role(trap, breakpoint, ROLE_LONGJMP | ROLE_CATCH);
        trap->sees_leaps = false;
    }
}

/* A filter needs no_new_privs first, unless root installs it. Strict mode forbids the counter too.
 */
static void foresee_sandbox(struct fast_space *space, const struct task *task)
{
    struct capture_registers values;
    task_abi(task)->arguments(&task->registers, 0, values.words, &values.stack);
    int option = (int)values.words[0];
    if (option != PR_SET_NO_NEW_PRIVS && option != PR_SET_SECCOMP && option != PR_SET_TSC)
        return;
    space->state.confined = true;
    if (option == PR_SET_TSC ||
        (option == PR_SET_SECCOMP && values.words[1] == SECCOMP_MODE_STRICT))
        space->state.clock = AGENT_CLOCK_NONE;
    fast_write_state(space);
}

static bool hit_ours(struct fast_space *space, struct task *task, struct breakpoint *breakpoint)
{
    struct engine *engine = space->fast->engine;
    address_t address = breakpoint->address;
    if (address == space->entry_point) {
        space->at_start = space->awaits_start;
        space->awaits_start = false;
        give_up_role(space->trap, breakpoint, ROLE_ACCELERATOR);
        return false;
    }
    if (address == space->agent.stop) {
        go_to(task, bypass_destination(engine, task, breakpoint));
        threads_settle(task);
        return true;
    }
    if (!scratch_area_at(&space->trap->scratch, address)) {
        if (address == space->prctl)
            foresee_sandbox(space, task);
        else
            stubs_step_aside(task);
        return false;
    }
    if (!space->state.active || !stubs_supply(task, breakpoint))
        return false;
    go_to(task, address - thunk_layout.breakpoint + thunk_layout.entry);
    engine_resume(engine, task, 0);
    return true;
}

static bool on_hit(struct accelerator *self, struct task *task, struct breakpoint *breakpoint)
{
    struct fast *fast = fast_of(self);
    struct fast_space *space = task_fast_space(task);
    if (!space || space->phase == AGENT_REFUSED)
        return false;
    if (threads_is_busy(task)) { /* in a hook, whose calls are not traced */
        if (breakpoint->roles & ROLE_LOADER)
            modules_update(fast->engine, space->trap);
        go_to(task, bypass_destination(fast->engine, task, breakpoint));
        engine_resume(fast->engine, task, 0);
        return true;
    }
    if (breakpoint->roles & ROLE_ACCELERATOR && hit_ours(space, task, breakpoint))
        return true;

    enum fallback reason =
        (enum fallback)(uintptr_t)map_get(&space->fallbacks, breakpoint->address);
    if (reason && task_is_shown(task))
        VECTOR_EACH (site, &breakpoint->sites)
            if (site->kind != SITE_IMPORT_LOAD && site->kind != SITE_RESOLVER)
                fast_note_hit(fast, site->probe, reason);
    if (space->phase == AGENT_READY)
        drop_spent_roles(space->trap, breakpoint);
    if (breakpoint->state == BREAKPOINT_ARMED)
        return false;
    go_to(task, breakpoint->address);
    on_idle(self, task);
    engine_resume(fast->engine, task, 0);
    return true;
}

static void on_release(struct accelerator *self, bool crashed)
{
    fast_release(fast_of(self), crashed);
}

struct error *fast_new(struct engine *engine, struct fast **out)
{
    struct fast *fast = *out = NEW(struct fast);
    fast->engine = engine;
    fast->accelerator = (struct accelerator){
        .consumer = {.consume = on_record},
        .poll = on_poll,
        .site_added = on_site_added,
        .has_site = has_site,
        .space_populated = on_space_populated,
        .module_removed = on_module_removed,
        .space_ended = on_space_ended,
        .space_forked = on_space_forked,
        .scrub = scrub,
        .hide = hide,
        .task_started = on_task_started,
        .task_ended = on_task_ended,
        .idle = on_idle,
        .signal = on_signal,
        .hit = on_hit,
        .is_busy = is_busy,
        .true_site = true_site,
        .release = on_release,
    };
    drain_init(&fast->drain, engine->consumer, engine->reporter);
    engine->accelerator = &fast->accelerator;
    engine->recorder.consumer = &fast->accelerator.consumer;
    struct error *error = payload_open_agent(&fast->agent);
    if (!error && engine->config->hook_path)
        error = payload_open_hook(&fast->hook, engine->config->hook_path);
    return error;
}

void fast_free(struct fast *fast)
{
    drain_free(&fast->drain);
    payload_close(&fast->agent);
    payload_close(&fast->hook);
    VECTOR_FREE(&fast->spaces);
    VECTOR_FREE(&fast->counted);
    VECTOR_FREE(&fast->refusals);
    map_free(&fast->counters);
    map_free(&fast->hits);
    error_free(fast->hook_error);
    free(fast);
}
