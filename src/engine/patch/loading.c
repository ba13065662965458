#include "engine/patch/loading.h"

#include "base/clock.h"
#include "engine/patch/activation.h"
#include "engine/patch/injection.h"
#include "engine/patch/libc_state.h"
#include "engine/patch/patches.h"
#include "engine/patch/safe_point.h"
#include "engine/patch/sandbox.h"
#include "module/loader.h"

enum { EAGER_ATTEMPTS = 256, MAX_LOADING = 2 };

static const uint64_t attempt_interval_ns = 2 * NS_PER_MS, slowest_kick_ns = 100 * NS_PER_MS;
static const uint64_t loading_patience_ns = 250 * NS_PER_MS, queueing_ns = 10 * NS_PER_MS;

static void refuse(struct fast_space *space, const char *reason, const char *detail)
{
    struct fast *fast = space->fast;
    char *text = alloc_format("%s%s", reason, detail);
    space->phase = AGENT_REFUSED;
    VECTOR_EACH (said, &fast->refusals) {
        if (!strcmp(*said, text)) {
            space->refusal = *said;
            free(text);
            return;
        }
    }
    VECTOR_PUSH(&fast->refusals, text);
    space->refusal = text;
    if (fast_is_eager(fast))
        report(fast->core->reporter, "--fast: all functions of %s stay on breakpoints%s: %s",
               space->target->base.modules.items[0]->name,
               fast->hook.bytes ? ", without the hook" : "", text);
}

/* Its constructors, or main, may have to run before it can be called. A hook cannot wait. */
static bool has_own_malloc(const struct fast_space *space, address_t *address)
{
    const struct module *program = space->target->base.modules.items[0];
    struct elf_symbol symbol;
    bool has = !space->fast->hook.bytes && program->is_main &&
               elf_find_export(program->image, "malloc", &symbol) && symbol.is_function;
    *address = has ? symbol.address + program->bias : 0;
    return has;
}

static void watch_entry_point(struct fast_space *space)
{
    VECTOR_EACH (module, &space->target->base.modules) {
        if (!(*module)->is_main)
            continue;
        space->entry_point = (*module)->info->entry + (*module)->bias;
        edits_want_trap(space->edits, space->entry_point)->roles |= ROLE_AGENT;
        edits_plant(space->edits);
    }
}

void loading_begin(struct fast_space *space)
{
    const struct address_space *base = &space->target->base;
    address_t unused;
    bool loads_at_start = space->target->origin == SPACE_EXECUTED && fast_is_eager(space->fast) &&
                          !has_own_malloc(space, &unused);
    space->phase = loads_at_start ? AGENT_AWAITS_START : AGENT_WANTED;
    if (base->abi != abi_all[0])
        refuse(space, "there is no agent for ", base->abi->model->name);
    else if (module_is_static(base->modules.items[0]))
        refuse(space, "it is statically linked", "");
    else if (space->phase == AGENT_AWAITS_START)
        watch_entry_point(space);
}

void loading_reach_start(struct fast_space *space, struct edit *edit)
{
    if (space->phase == AGENT_AWAITS_START) {
        space->phase = AGENT_WANTED;
        space->started_at = space->target->loop->stops_handled;
    }
    edits_drop_roles(space->edits, edit, ROLE_AGENT);
}

/* When the program calls its malloc, dlopen may do so too. */
static void watch_own_malloc(struct fast_space *space)
{
    if (space->own_malloc || !has_own_malloc(space, &space->own_malloc))
        return;
    edits_want_trap(space->edits, space->own_malloc)->roles |= ROLE_AGENT;
    edits_plant(space->edits);
}

void loading_reach_malloc(struct fast_space *space)
{
    space->in_malloc_at = space->target->loop->stops_handled;
}

static void unwatch_own_malloc(struct fast_space *space)
{
    struct edit *edit = edit_at(space->edits, space->own_malloc);
    if (edit)
        edits_drop_roles(space->edits, edit, ROLE_AGENT);
    space->own_malloc = 0;
}

struct loading {
    struct job job;
    enum { LOADING_TO_HOLD, LOADING_HELD, LOADING_HOOK, LOADING_AGENT } phase;
    struct injection injection;
    const struct module *library; /* of C */
    bool at_start, needs_dlopen;
    uint64_t held_ns;
    bool is_confined;
    struct libc_state libc;
};

/* A hook may need symbols that only the program has, and not the shell that starts it. */
static void hook_failed(const struct loading *loading, struct fast_space *space)
{
    struct fast *fast = space->fast;
    struct error *error =
        error_new("--hook: %s cannot be loaded into %s: %s", fast->core->config->hook_path,
                  space->target->base.modules.items[0]->name, loading->injection.message);
    if (!fast_has_offers(space)) {
        error_free(fast->hook_error);
        fast->hook_error = error;
        space->phase = AGENT_HOOK_POSTPONED;
        return;
    }
    loop_fail(space->target->loop, error);
    space->phase = AGENT_REFUSED;

    /* As with any other bad option, the command is not run. */
    struct process *process = loading->job.task->process;
    if (loading->at_start && process->pid == space->target->loop->command) {
        process->state = PROCESS_SILENT;
        kill(process->pid, SIGKILL);
    }
}

static void conclude(struct loading *loading, struct fast_space *space)
{
    struct task *task = loading->job.task;
    struct fast *fast = space->fast;
    const struct address_space *base = &space->target->base;
    injection_end(&loading->injection, task);
    if (task_is_dying(task))
        return;
    libc_state_restore(&loading->libc, task, loading->injection.has_crashed);
    unwatch_own_malloc(space);

    const struct module *hook = fast->hook.bytes ? injection_find(base, &fast->hook) : NULL;
    const struct module *agent = injection_find(base, &fast->agent);
    const char *problem;
    if (fast->hook.bytes && !hook) {
        hook_failed(loading, space);
    } else if (!agent) {
        refuse(space, "the agent cannot be loaded: ", loading->injection.message);
    } else if ((problem = activation_start(task, agent, hook, loading->is_confined))) {
        refuse(space, problem, "");
    } else {
        space->phase = AGENT_READY;
        fast->agent_loaded = true;
        fast->hook_loaded |= hook != NULL;
        if (!fast->is_releasing)
            patches_catch_up(task);
    }
}

/* At the entry point, a link register may still lead to the loader. */
static bool may_go_on(const struct loading *loading)
{
    const struct job *job = &loading->job;
    return job->holds_all && (!loading->needs_dlopen ||
                              !safe_point_loader_in_use(job->space, loading->library,
                                                        loading->at_start ? job->task : NULL));
}

static enum job_request step(struct job *job)
{
    struct loading *loading = CONTAINER_OF(job, struct loading, job);
    struct fast_space *space = traced_space(job->space)->fast;
    struct fast *fast = space->fast;
    switch (loading->phase) {
    case LOADING_TO_HOLD: /* no thread may see the descriptors that we use */
        loading->phase = LOADING_HELD;
        loading->held_ns = clock_now_ns();
        return JOB_HOLD;
    case LOADING_HELD:
        if (!may_go_on(loading)) {
            fast->missed_agent = true;
            patches_rest(space, loading->held_ns, job->holds_all);
            return JOB_DONE;
        }
        libc_state_save(&loading->libc, job->task, loading->library);
        loading->phase = LOADING_HOOK;
        __attribute__((fallthrough));
    case LOADING_HOOK:
        if (fast->hook.bytes && injection_step(&loading->injection, job, &fast->hook))
            return JOB_CALL;
        if (fast->hook.bytes && !injection_find(&job->space->base, &fast->hook))
            break;
        loading->phase = LOADING_AGENT;
        __attribute__((fallthrough));
    case LOADING_AGENT:
        if (injection_step(&loading->injection, job, &fast->agent))
            return JOB_CALL;
    }
    conclude(loading, space);
    return JOB_DONE;
}

static void release(struct job *job)
{
    struct fast_space *space = traced_space(job->space)->fast;
    if (space->phase == AGENT_LOADING)
        space->phase = AGENT_WANTED;
}

static bool wants_agent(const struct fast_space *space)
{
    return (space->phase == AGENT_WANTED && fast_is_eager(space->fast)) ||
           ((space->phase == AGENT_WANTED || space->phase == AGENT_HOOK_POSTPONED) &&
            fast_has_offers(space));
}

/* A process stands still while it loads the agent. If all the workers of a service did that at
 * once, each would wait for our work on all the others. A hook cannot wait its turn. */
static bool must_queue(const struct fast_space *space, uint64_t now)
{
    if (space->fast->hook.bytes || space->started_at == space->target->loop->stops_handled)
        return false;
    size_t loading = 0;
    VECTOR_EACH (other, &space->fast->spaces)
        if ((*other)->phase == AGENT_LOADING &&
            now < (*other)->next_attempt_ns + loading_patience_ns && ++loading == MAX_LOADING)
            return true;
    return false;
}

static bool is_due(struct fast_space *space)
{
    if (space->phase == AGENT_AWAITS_START && !space->entry_point)
        watch_entry_point(space);
    if (!wants_agent(space))
        return false;
    watch_own_malloc(space);
    uint64_t now = clock_now_ns();
    if (must_queue(space, now))
        return false;
    if (!space->wanted_since_ns)
        space->wanted_since_ns = now;
    if (now < space->rests_until_ns ||
        (++space->attempts > EAGER_ATTEMPTS && now < space->next_attempt_ns))
        return false;
    space->next_attempt_ns = now + attempt_interval_ns;
    return true;
}

/* Returns false, having refused the space, if the thread could never take the agent. */
static bool is_fit(struct fast_space *space, const struct task *task, enum sandbox_verdict sandbox)
{
    struct proc_status status;
    if (proc_read_status(task->tid, &status) && status.shadow_stack)
        refuse(space, "it has a shadow stack", "");
    else if (sandbox == SANDBOX_FORBIDS)
        refuse(space, "it is confined by seccomp", "");
    else if (sandbox == SANDBOX_UNREADABLE)
        refuse(space, "it is confined by seccomp",
               ", and only root, with no filter of its own, can read what that allows");
    if (space->phase == AGENT_REFUSED)
        unwatch_own_malloc(space);
    return space->phase != AGENT_REFUSED;
}

static enum malloc_state malloc_state_of(const struct fast_space *space)
{
    if (space->in_malloc_at == space->target->loop->stops_handled)
        return MALLOC_BEING_CALLED;
    return space->own_malloc && !space->in_malloc_at && space->target->origin != SPACE_ATTACHED
               ? MALLOC_MAY_NOT_BE_READY
               : MALLOC_READY;
}

void loading_attempt(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    struct fast *fast = space->fast;
    const struct address_space *base = &space->target->base;
    if (!is_due(space) || base->loader_busy || task->vforked_from || !task_is_shown(task))
        return;

    /* Before glibc 2.34, a program may have no dlopen but the C library's private one. */
    bool at_start = space->started_at == space->target->loop->stops_handled;
    address_t dlopen, unused;
    const struct module *library = find_last_export(base, "__libc_start_main", &unused);
    if (!library || (!find_last_export(base, "dlopen", &dlopen) &&
                     !find_last_export(base, "__libc_dlopen_mode", &dlopen))) {
        if (at_start || space->attempts > EAGER_ATTEMPTS)
            refuse(space, "it has no C library with dlopen", "");
        return;
    }
    bool needs_dlopen = !injection_find(base, &fast->agent) ||
                        (fast->hook.bytes && !injection_find(base, &fast->hook));
    if (needs_dlopen && !at_start && !safe_point_reached(task, library, malloc_state_of(space))) {
        fast->missed_agent = true;
        return;
    }
    enum sandbox_verdict sandbox = sandbox_judge(task);
    if (!is_fit(space, task, sandbox))
        return;
    struct loading *loading = NEW(struct loading);
    loading->job = (struct job){.step = step,
                                .release = release,
                                .space = space->target,
                                .task = task,
                                .patience_ns = patches_hold_patience_ns(space)};
    loading->injection.dlopen = dlopen;
    loading->library = library;
    loading->at_start = at_start;
    loading->is_confined = sandbox == SANDBOX_CONFINES;
    loading->needs_dlopen = needs_dlopen;
    space->phase = AGENT_LOADING;
    job_queue(&loading->job);
}

/* The threads take turns. */
static void pause_one(struct fast_space *space)
{
    size_t running = 0, seen = 0;
    SPACE_EACH_TASK (task, space->target)
        running += task->state == TASK_RUNNING;
    SPACE_EACH_TASK (task, space->target)
        if (task->state == TASK_RUNNING && seen++ == space->kicks % running)
            task_request_pause(task);
}

uint64_t loading_kick(struct fast_space *space)
{
    if ((!wants_agent(space) && !(space->phase == AGENT_READY && fast_has_offers(space))) ||
        space->target->jobs || space->fast->is_releasing)
        return UINT64_MAX;
    uint64_t now = clock_now_ns(), due_ns = MAX(space->next_kick_ns, space->rests_until_ns);
    if (now < due_ns)
        return due_ns - now;
    if (wants_agent(space) && must_queue(space, now)) {
        space->next_kick_ns = now + queueing_ns;
        return queueing_ns;
    }
    pause_one(space);
    space->kicks++;
    uint64_t pause_ns = MIN(space->kicks * 40 * NS_PER_US, slowest_kick_ns);
    space->next_kick_ns = now + pause_ns;
    return pause_ns;
}
