#include "engine/patch/loading.h"

#include "base/clock.h"
#include "engine/breakpoint/hold.h"
#include "engine/breakpoint/remote.h"
#include "engine/patch/inferior.h"
#include "engine/patch/safe_point.h"
#include "engine/patch/shared.h"
#include "engine/patch/threads.h"
#include "module/loader.h"
#include "probe/variables.h"
#include "sysdeps/counter.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WORKSPACE_SIZE = 512 << 10, EAGER_ATTEMPTS = 256, MAX_MESSAGE = 512, REST_PER_HOLD = 8 };

_Static_assert((int)MAX_VARIABLES <= (int)AGENT_VARIABLES, "the agent has room for all");

static const uint64_t attempt_interval_ns = 2 * NS_PER_MS, slowest_kick_ns = 100 * NS_PER_MS;

static void refuse(struct fast_space *space, const char *reason, const char *detail)
{
    struct fast *fast = space->fast;
    space->phase = AGENT_REFUSED;
    VECTOR_EACH (said, &fast->refusals)
        if (*said == reason)
            return;
    VECTOR_PUSH(&fast->refusals, reason);
    report(fast->engine->reporter, "--fast: all functions of %s stay on breakpoints%s: %s%s",
           space->trap->base.modules.items[0]->name, fast->hook.bytes ? ", without the hook" : "",
           reason, detail);
}

static void watch_entry_point(struct fast_space *space)
{
    VECTOR_EACH (module, &space->trap->base.modules) {
        if (!(*module)->is_main)
            continue;
        space->entry_point = (*module)->info->entry + (*module)->bias;
        breakpoint_want(&space->trap->breakpoints, space->entry_point)->roles |= ROLE_ACCELERATOR;
        breakpoints_plant(&space->trap->breakpoints);
    }
}

void loading_begin(struct fast_space *space)
{
    const struct address_space *base = &space->trap->base;
    space->awaits_start = !space->trap->attached;
    if (base->abi != abi_all[0])
        refuse(space, "there is no agent for ", base->abi->model->name);
    else if (module_is_static(base->modules.items[0]))
        refuse(space, "it is statically linked", "");
    else if (space->awaits_start)
        watch_entry_point(space);
}

/* The C library comes after whatever wraps its functions. */
static const struct module *find_last(const struct address_space *space, const char *name,
                                      address_t *address)
{
    const struct module *found = NULL;
    struct elf_symbol symbol;
    VECTOR_EACH (module, &space->modules) {
        if ((*module)->namespace_id == 0 && elf_find_export((*module)->image, name, &symbol) &&
            symbol.is_function) {
            found = *module;
            *address = symbol.address + found->bias;
        }
    }
    return found;
}

static const struct module *find_loaded(const struct address_space *space,
                                        const struct payload *payload)
{
    VECTOR_EACH (module, &space->modules)
        if ((*module)->is_ours && strstr((*module)->info->path, payload->name))
            return *module;
    return NULL;
}

struct loading {
    struct engine *engine;
    struct task *task;
    address_t dlopen;
    address_t workspace; /* strings at its start, and a stack at its end */
    char message[MAX_MESSAGE];
};

static bool call(struct loading *loading, address_t function, uint64_t first, uint64_t second,
                 uint64_t *result)
{
    return inferior_call(loading->engine, loading->task, function,
                         loading->workspace + WORKSPACE_SIZE, first, second, result);
}

static void put_string(struct loading *loading, const char *text)
{
    remote_memory_write(&task_space(loading->task)->base.memory, loading->workspace, text,
                        strlen(text) + 1);
}

static void read_dlerror(struct loading *loading, const char *path)
{
    struct address_space *space = &task_space(loading->task)->base;
    address_t function, text;
    char said[MAX_MESSAGE] = "";
    if (find_last(space, "dlerror", &function) && call(loading, function, 0, 0, &text))
        space->memory.reader.read(&space->memory.reader, text, said, sizeof said - 1);
    size_t skipped = strncmp(said, path, strlen(path)) ? 0 : strlen(path);
    skipped += strspn(said + skipped, ": ");
    if (said[skipped])
        memcpy(loading->message, said + skipped, sizeof said - skipped);
}

/* The loader knows a library by its path, so this one must differ from any that the program or an
 * earlier tracer may use. */
static void call_dlopen(struct loading *loading, int64_t fd)
{
    struct buffer path = {0};
    buffer_add_text(&path, "/proc/thread-self/fd/.//");
    VECTOR_EACH (module, &task_space(loading->task)->base.modules)
        buffer_add_text(&path, (*module)->is_ours ? "./" : "");
    buffer_add_signed(&path, fd);
    put_string(loading, buffer_text(&path));
    uint64_t handle;
    if (!call(loading, loading->dlopen, loading->workspace, RTLD_NOW, &handle))
        strcpy(loading->message, "it has crashed"); // NOLINT(*.strcpy): it fits
    else if (!handle)
        read_dlerror(loading, buffer_text(&path));
    if (strstr(loading->message, "cannot open") == loading->message)
        strcpy(loading->message, "/proc is not mounted in its root"); // NOLINT(*.strcpy): it fits
    buffer_free(&path);
}

/* NULL on failure, with a message in `loading`. */
static const struct module *load(struct loading *loading, const struct payload *payload)
{
    struct task *task = loading->task;
    const struct module *module = find_loaded(&task_space(task)->base, payload);
    if (module)
        return module;
    strcpy(loading->message, "no memfd can be made in it"); // NOLINT(*.strcpy): it fits
    if (!loading->workspace) {
        const uint64_t arguments[] = {
            0, WORKSPACE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX, 0};
        int64_t address = remote_syscall(loading->engine, task, "mmap", arguments);
        if (address < 0)
            return NULL;
        loading->workspace = (address_t)address;
    }
    put_string(loading, payload->name);
    int64_t theirs;
    int fd = shared_open_memfd(loading->engine, task, loading->workspace, true, &theirs);
    bool written = fd >= 0 && write(fd, payload->bytes, payload->size) == (ssize_t)payload->size;
    if (fd >= 0)
        close(fd);
    if (written)
        call_dlopen(loading, theirs);
    if (theirs >= 0)
        remote_syscall(loading->engine, task, "close",
                       (uint64_t[SYSCALL_ARGUMENTS]){(uint64_t)theirs});
    return find_loaded(&task_space(task)->base, payload);
}

address_t loading_copy_plan(struct task *task, const struct probe *probe)
{
    struct fast_space *space = task_fast_space(task);
    const struct capture_plan *plan = probe->plan;
    uint64_t key = hash_mix(0, probe->id);
    address_t address = (address_t)map_get(&space->thunks, key);
    if (!plan || address)
        return address;
    address = remote_take_scratch(space->fast->engine, task, space->agent.enter, plan->size, true);
    if (!address || !remote_memory_write(fast_memory(space), address, plan, plan->size))
        return 0;
    scratch_lock(scratch_area_at(&space->trap->scratch, address), &space->trap->base);
    map_put(&space->thunks, key, (void *)address);
    return address;
}

static struct agent_variable describe(struct task *task, struct probe *probe, address_t address)
{
    struct address_space *space = &task_space(task)->base;
    recorder_define(&task_fast_space(task)->fast->engine->recorder, probe, space->abi, space, NULL);
    return (struct agent_variable){loading_copy_plan(task, probe), address, probe->id};
}

void loading_refresh(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    struct engine *engine = space->fast->engine;
    struct address_space *base = &space->trap->base;
    space->version = base->version;
    if (!engine->config->variables.count || space->state.counts_only)
        return;
    variables_locate(engine->registry, &engine->config->variables, base);
    space->state.variable_count = (uint32_t)base->variables.count;
    for (size_t i = 0; i < base->variables.count; i++)
        space->state.variables[i] =
            describe(task, base->variables.items[i].probe, base->variables.items[i].address);
    recorder_deliver(&engine->recorder);
    fast_write_state(space);
}

static void choose_clock(struct fast_space *space)
{
    find_last(&space->trap->base, counter_vdso_fallback, &space->state.vdso_clock);
    if (space->fast->drain.uses_counter)
        space->state.clock = AGENT_CLOCK_COUNTER;
    else
        space->state.clock = space->state.vdso_clock ? AGENT_CLOCK_VDSO : AGENT_CLOCK_NONE;
}

/* These look at their caller, which must not be a stub; and prctl may bring a sandbox. */
static void plant_guards(struct fast_space *space)
{
    static const char *const names[] = {"dlopen", "dlmopen", "dlsym", "dlvsym", "prctl"};
    struct breakpoints *table = &space->trap->breakpoints;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        address_t address;
        if (find_last(&space->trap->base, names[i], &address))
            breakpoint_want(table, address)->roles |= ROLE_ACCELERATOR;
    }
    find_last(&space->trap->base, "prctl", &space->prctl);
    breakpoint_want(table, space->agent.stop)->roles |= ROLE_ACCELERATOR;
    breakpoints_plant(table);
}

static void activate(struct task *task, const struct module *agent, const struct module *hook)
{
    struct fast_space *space = task_fast_space(task);
    struct fast *fast = space->fast;
    const struct trace_config *config = fast->engine->config;
    const struct payload *payload = &fast->agent;
    space->agent = (struct agent_addresses){
        .state = payload_find(payload, "ltrace_agent_state") + agent->bias,
        .tables = payload_find(payload, "ltrace_agent_tables") + agent->bias,
        .stubs = payload_find(payload, "ltrace_agent_stubs") + agent->bias,
        .enter = payload_find(payload, "ltrace_agent_enter") + agent->bias,
        .stop = payload_find(payload, "ltrace_agent_stop") + agent->bias,
        .fixups = payload_find(payload, "ltrace_agent_fixups") + agent->bias,
    };

    struct agent_state old = {0};
    remote_memory_peek(fast_memory(space), fast_last_state(space), &old, sizeof old);
    if (old.active) { /* its patches lead to breakpoints that we do not know */
        remote_memory_write(fast_memory(space), space->agent.state, &(uint32_t){0},
                            sizeof old.active);
        space->agent = (struct agent_addresses){0};
        refuse(space, "it has the patches of a tracer that was killed", "");
        return;
    }
    remote_syscall(fast->engine, task, "madvise",
                   (uint64_t[SYSCALL_ARGUMENTS]){space->agent.state, (uint64_t)getpagesize(),
                                                 MADV_WIPEONFORK});
    if (old.released_cleanly)
        shared_memory_unmap_old(fast->engine, task);
    space->state = (struct agent_state){
        .epoch = old.epoch + 1,
        .first_epoch = old.epoch + 1,
        .attachments = old.attachments % UINT8_MAX + 1,
        .counts_only = !config->wants_values && !config->wants_callers,
        .drops = config->drop,
        .exact_order = config->exact_order,
        .hook = hook ? payload_find(&fast->hook, "ltrace_hook") + hook->bias : 0,
        .shared_name = SHARED_MEMORY_NAME,
    };
    if (!space->state.counts_only)
        space->state.backtrace_depth = config->backtrace_depth;
    struct probe *label = hook ? registry_variable(fast->engine->registry, task_abi(task), "label",
                                                   "string(array(char, zero))")
                               : NULL;
    if (label)
        space->state.label = describe(task, label, 0);
    choose_clock(space);
    fast_write_state(space);
    threads_reset(space, task);
    loading_refresh(task);
    plant_guards(space);
    space->state.active = true;
    fast_write_state(space);
    space->phase = AGENT_READY;
    fast->agent_loaded = true;
    fast->hook_loaded |= hook != NULL;
}

/* A hook may need symbols that only the program has, and not the shell that starts it. */
static void hook_failed(struct fast_space *space, const char *message)
{
    struct fast *fast = space->fast;
    struct error *error =
        error_new("--hook: %s cannot be loaded into %s: %s", fast->engine->config->hook_path,
                  space->trap->base.modules.items[0]->name, message);
    struct error **place = space->waiting.count ? &fast->engine->failure : &fast->hook_error;
    error_free(*place);
    *place = error;
    space->hook_postponed = true;
    if (space->waiting.count)
        space->phase = AGENT_REFUSED;
}

static void load_all(struct task *task, address_t dlopen_address, const struct module *library)
{
    struct fast_space *space = task_fast_space(task);
    struct fast *fast = space->fast;
    struct loading loading = {fast->engine, task, dlopen_address, 0, ""};
    struct address_space *base = &space->trap->base;
    int64_t errno_offset = space_errno_offset(base, library->start);
    struct registers registers;
    if (!registers_get(task->tid, &registers))
        return;
    address_t errno_address =
        base->abi->thread_pointer(task->tid, &registers) + (uint64_t)errno_offset;
    int errno_value = (int)memory_read_word(&base->memory.reader, errno_address, sizeof(int));

    const struct module *hook = fast->hook.bytes ? load(&loading, &fast->hook) : NULL;
    const struct module *agent = hook || !fast->hook.bytes ? load(&loading, &fast->agent) : NULL;
    if (loading.workspace)
        remote_syscall(fast->engine, task, "munmap",
                       (uint64_t[SYSCALL_ARGUMENTS]){loading.workspace, WORKSPACE_SIZE});
    if (task->lost)
        return;
    if (errno_offset)
        remote_memory_write(&base->memory, errno_address, &errno_value, sizeof errno_value);
    if (agent)
        activate(task, agent, hook);
    else if (fast->hook.bytes && !hook)
        hook_failed(space, loading.message);
    else
        refuse(space, "the agent cannot be loaded: ", loading.message);
}

static bool is_due(struct fast_space *space)
{
    if (space->awaits_start && !space->entry_point)
        watch_entry_point(space);
    if (space->awaits_start || (space->hook_postponed && !space->waiting.count))
        return false;
    uint64_t now = clock_now_ns();
    if (now < space->rests_until_ns ||
        (++space->attempts > EAGER_ATTEMPTS && now < space->next_attempt_ns))
        return false;
    space->next_attempt_ns = now + attempt_interval_ns;
    return true;
}

/* The stops of a hold are each a chance to try again, and then no thread would ever get to run. */
static void rest(struct fast_space *space, uint64_t held_ns)
{
    uint64_t now = clock_now_ns();
    space->fast->missed_agent = true;
    space->rests_until_ns = now + attempt_interval_ns + REST_PER_HOLD * (now - held_ns);
}

void loading_attempt(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    struct engine *engine = space->fast->engine;
    const struct address_space *base = &space->trap->base;
    bool at_start = space->at_start;
    space->at_start = false;
    if (!is_due(space) || base->loader_busy || task->vforked_from || task->process->silent)
        return;

    /* Before glibc 2.34, a program may have no dlopen but the C library's private one. */
    address_t dlopen_address, unused;
    const struct module *library = find_last(base, "__libc_start_main", &unused);
    if (!library || (!find_last(base, "dlopen", &dlopen_address) &&
                     !find_last(base, "__libc_dlopen_mode", &dlopen_address))) {
        if (at_start || space->attempts > EAGER_ATTEMPTS)
            refuse(space, "it has no C library with dlopen", "");
        return;
    }
    struct proc_status status;
    if (space->attempts == 1 && proc_read_status(task->tid, &status) && status.shadow_stack) {
        refuse(space, "it has a shadow stack", "");
        return;
    }
    bool needs_dlopen = !find_loaded(base, &space->fast->agent) ||
                        (space->fast->hook.bytes && !find_loaded(base, &space->fast->hook));
    if (needs_dlopen && !at_start && !safe_point_reached(task, library)) {
        space->fast->missed_agent = true;
        return;
    }
    if (remote_is_confined(task)) {
        refuse(space, "it is confined by seccomp", "");
        return;
    }
    uint64_t held_ns = clock_now_ns();
    hold_space(engine, space->trap); /* no thread may see the descriptors that we use */
    /* At the entry point, a link register may still lead to the loader. */
    if (!needs_dlopen ||
        !safe_point_loader_in_use(engine, space->trap, library, at_start ? task : NULL))
        load_all(task, dlopen_address, library);
    else
        rest(space, held_ns);

    /* As with any other bad option, the command is not run. */
    if (engine->failure && at_start && task->process->is_command) {
        task->process->silent = true;
        kill(task->process->pid, SIGKILL);
    }
}

uint64_t loading_kick(struct fast_space *space)
{
    bool wants_agent = space->phase == AGENT_WANTED && !space->awaits_start &&
                       (!space->hook_postponed || space->waiting.count);
    if (!wants_agent && !(space->phase == AGENT_READY && space->waiting.count))
        return UINT64_MAX;
    uint64_t now = clock_now_ns();
    if (now < space->next_kick_ns)
        return space->next_kick_ns - now;

    VECTOR(struct task *) running = {0};
    MAP_EACH (entry, &space->fast->engine->tasks) {
        struct task *task = entry->value;
        if (task_space(task) == space->trap && !task->was_stopped)
            VECTOR_PUSH(&running, task);
    }
    if (running.count) {
        struct task *task = running.items[space->kicks % running.count];
        task->owes_pause = ptrace_interrupt(task->tid);
    }
    VECTOR_FREE(&running);
    space->kicks++;
    uint64_t pause_ns = MIN(space->kicks * 40 * NS_PER_US, slowest_kick_ns);
    space->next_kick_ns = now + pause_ns;
    return pause_ns;
}
