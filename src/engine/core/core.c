#include "engine/core/core.h"

#include "base/clock.h"
#include "code/journal.h"
#include "code/undo.h"
#include "code/unused.h"
#include "elf/debug.h"
#include "engine/core/backlog.h"
#include "engine/core/budget.h"
#include "engine/core/events.h"
#include "engine/core/modules.h"
#include "engine/core/rehearsal.h"
#include "engine/core/setid.h"
#include "engine/core/tampering.h"
#include "engine/core/upkeep.h"
#include "probe/unmatched.h"
#include "probe/variables.h"
#include "process/attach.h"
#include "process/detach.h"
#include "process/lifecycle.h"

static const uint64_t tick_ns = 40 * NS_PER_MS, cgroup_interval_ns = 200 * NS_PER_MS;

enum { PAGES_PER_SLICE = 32, MAX_SEARCH_ROUNDS = 32 };

/* For the jobs that are under way when the trace ends. A hook may take this long to return. */
static const uint64_t job_patience_ns = 3 * NS_PER_SECOND;

bool core_uses_seccomp(const struct trace_config *config)
{
    return config->command && config->follow && config->syscalls.count && !config->no_seccomp;
}

struct core *core_new(const struct trace_config *config, struct record_consumer *consumer,
                      struct reporter *reporter)
{
    static struct engine unused;
    struct core *core = NEW(struct core);
    *core = (struct core){.observer = events_observer,
                          .loop = {.observer = &core->observer,
                                   .reporter = reporter,
                                   .store = image_store_new(reporter),
                                   .follows = config->follow,
                                   .uses_seccomp = core_uses_seccomp(config),
                                   .tells_stops = config->debug & DEBUG_EVENTS},
                          .engines = {&unused, &unused},
                          .config = config,
                          .consumer = consumer,
                          .reporter = reporter,
                          .registry = registry_new(config, reporter),
                          .is_privileged = setid_tracer_is_privileged()};
    if (config->limits.names)
        core->consumer = naming_init(&core->naming, &core->loop, consumer);
    core->recorder = (struct recorder){.config = config,
                                       .registry = core->registry,
                                       .consumer = core->consumer,
                                       .reporter = reporter};
    if (config->wants_callers || config->backtrace_depth)
        image_store_make_twins(core->loop.store);
    loop_init(&core->loop);
    if (config->max_overhead > 0)
        core->budget = budget_new(core);
    return core;
}

void core_free(struct core *core)
{
    core->recorder.consumer = NULL;
    loop_free(&core->loop);
    if (core->budget)
        budget_free(core->budget);
    map_free(&core->warnings);
    service_free(&core->service);
    map_free(&core->imports_read);
    VECTOR_FREE(&core->backlogged);
    retired_traps_free(&core->retired);
    recorder_free(&core->recorder);
    buffer_free(&core->naming.room);
    registry_free(core->registry);
    image_store_free(core->loop.store);
    free(core);
}

bool core_first_notice(struct core *core, enum notice notice)
{
    bool first = !(core->noticed & notice);
    core->noticed |= notice;
    return first;
}

void core_debug(struct core *core, enum debug_topic topic, const char *format, ...)
{
    if (LIKELY(!(core->config->debug & (topic | DEBUG_GENERAL * (topic == DEBUG_PROCESSES)))))
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vformat(format, arguments);
    va_end(arguments);
    report(core->reporter, "debug: %s", text);
    free(text);
}

static void turn(struct core *core, uint64_t most_ns)
{
    if (UNLIKELY(core->backlogged.count)) {
        uint64_t allowed_ns = backlog_work_off(core);
        most_ns = MIN(most_ns, allowed_ns);
    }
    for (size_t kind = 0; kind < ENGINE_KINDS; kind++) {
        struct engine *engine = core->engines[kind];
        uint64_t allowed_ns = engine->poll ? engine->poll(engine) : most_ns;
        most_ns = MIN(most_ns, allowed_ns);
    }
    loop_turn(&core->loop, most_ns);
}

static bool awaits_search(const struct task *task)
{
    struct proc_status status;
    return task && traced_space(task_space(task))->search == SEARCH_NOT_BEGUN &&
           !task_space(task)->is_partial && proc_read_status(task->tid, &status) &&
           status.state != 'Z';
}

/* A living thread of each process that awaits its search, and is not in `seen` yet. */
static pid_list list_unsearched(struct core *core, struct map *seen)
{
    pid_list tids = {0};
    MAP_EACH (entry, &core->loop.tasks) {
        const struct task *task = entry->value;
        if (!map_get(seen, (uint64_t)task->process->pid) && awaits_search(task)) {
            map_put(seen, (uint64_t)task->process->pid, core);
            VECTOR_PUSH(&tids, task->tid);
        }
    }
    return tids;
}

/* The threads run during this, the slow part of an attach, and those that have their traps are
 * served between one process and the next. So a process may fork before its turn, and the thread
 * that stands for it may end. */
static void search_attached(struct core *core)
{
    struct map seen = {0};
    pid_list tids = list_unsearched(core, &seen);
    for (int round = 0; tids.count && round < MAX_SEARCH_ROUNDS; round++) {
        VECTOR_EACH (tid, &tids) {
            const struct task *task = loop_task(&core->loop, *tid);
            if (!awaits_search(task)) {
                map_free(&seen);
                continue;
            }
            task_memory(task)->tid = task->tid;
            if (core->config->now)
                modules_list(task_space(task));
            else
                modules_search(task_space(task));
            recorder_deliver(&core->recorder);
            if (tid + 1 < tids.items + tids.count)
                turn(core, 0);
        }
        VECTOR_FREE(&tids);
        tids = list_unsearched(core, &seen);
    }
    VECTOR_FREE(&tids);
    map_free(&seen);
    recorder_deliver(&core->recorder);
}

static void rehearse(struct core *core)
{
    pid_list members = {0};
    service_list(&core->service, &members);
    VECTOR_EACH (pid, &members)
        rehearsal_run(core, *pid);
    VECTOR_FREE(&members);
}

static struct error *attach_service(struct core *core)
{
    const struct trace_config *config = core->config;
    struct service *service = &core->service;
    *service = (struct service){.with_descendants = config->tree, .cgroup = config->cgroup};
    VECTOR_EACH (pid, &config->pids)
        VECTOR_PUSH(&service->roots, *pid);
    if (!config->now)
        rehearse(core);
    elf_allow_servers(false);
    struct error *error = service_attach(service, &core->loop);
    if (error)
        return error;
    bool may_miss = config->expects_service && !config->tree && !config->cgroup;
    size_t missed = may_miss ? service_count_missed(service) : 0;
    if (missed)
        report(core->reporter, "%zu child process%s left out%s; --tree takes those too", missed,
               missed == 1 ? " is" : "es are",
               config->follow ? ", as -f follows only new ones" : "");
    search_attached(core);
    return NULL;
}

static void attach_newcomers(struct core *core)
{
    size_t before = core->service.attached;
    service_attach_newcomers(&core->service, &core->loop);
    if (core->service.attached != before)
        search_attached(core);
}

struct error *core_start(struct core *core, struct launch *launch)
{
    const struct trace_config *config = core->config;
    if (config->prototype_paths.count)
        registry_library(core->registry, abi_all[0]);
    struct record_start start = {clock_read_ns(CLOCK_REALTIME)};
    recorder_add(&core->recorder, &(struct record){.kind = RECORD_START}, &start, sizeof start);

    struct error *error = proc_check();
    if (!error)
        error = ptrace_check_kernel();
    if (!error)
        error = variables_check(core->registry, &config->variables);
    if (!error && trace_attaches(config))
        error = attach_service(core);
    rehearsals_free(core);
    if (!error && launch)
        error = attach_command(&core->loop, launch);
    if (error && launch)
        launch_cancel(launch);
    return error;
}

static void tick(struct core *core)
{
    if (core->budget)
        budget_tick(core->budget);
    upkeep_tick(core);
    recorder_deliver(&core->recorder);
    core->consumer->flush(core->consumer);
    lifecycle_release_orphans(&core->loop, false);
    retired_traps_expire(&core->retired);
    thread_names_update(core, false);
    sightings_show_stuck(core);
}

struct error *core_run(struct core *core, const volatile sig_atomic_t *leave)
{
    struct loop *loop = &core->loop;
    uint64_t now = clock_now_ns(), next_tick_ns = now + tick_ns;
    uint64_t end_ns = core->config->duration_ns ? now + core->config->duration_ns : UINT64_MAX;
    uint64_t next_look_ns = core->config->cgroup ? now + cgroup_interval_ns : UINT64_MAX;
    if (core->config->now) {
        sightings_show_all(core);
        end_ns = now;
    }
    while (!*leave && !core->consumer->satisfied && !loop->failure && !loop_is_empty(loop) &&
           (now = clock_now_ns()) < end_ns) {
        if (now >= next_tick_ns) {
            tick(core);
            next_tick_ns = now + tick_ns;
        }
        if (now >= next_look_ns && !loop->jobs) {
            attach_newcomers(core);
            next_look_ns = clock_now_ns() + cgroup_interval_ns;
        }
        turn(core, MIN(next_tick_ns, end_ns) - now);
    }
    thread_names_update(core, true);
    loop->stops.before_reaping = NULL;
    struct error *failure = loop->failure;
    loop->failure = NULL;
    return failure;
}

static void finish_jobs(struct core *core)
{
    for (uint64_t start = clock_now_ns();
         core->loop.jobs && clock_now_ns() - start < job_patience_ns;)
        turn(core, tick_ns);
}

/* A space may end at any turn, so it is found anew, by one of its threads. */
static void lift_unused_in(struct core *core, pid_t tid)
{
    const struct task *task = loop_task(&core->loop, tid);
    const struct space *space = task ? task_space(task) : NULL;
    page_list pages = {0};
    core->pace = (struct pace){0};
    if (space && space_edits(space)->by_address.count > SITES_PER_SLICE)
        unused_find_pages(space_edits(space), &pages);
    for (size_t i = 0; i < pages.count; i++) {
        if (i % PAGES_PER_SLICE == 0) {
            pace_end_slice(&core->pace);
            turn(core, 0);
            for (uint64_t rest_ns; (rest_ns = pace_begin_slice(&core->pace, &core->loop));)
                turn(core, rest_ns);
        }
        task = loop_task(&core->loop, tid);
        if (!task || task_space(task) != space)
            break;
        if (!space->jobs && !space->base.loader_busy)
            unused_lift_page(space_edits(space), pages.items[i]);
    }
    VECTOR_FREE(&pages);
}

static void lift_unused(struct core *core)
{
    pid_list tids = {0};
    core->backlogged.count = 0;
    MAP_EACH (entry, &core->loop.tasks) {
        const struct task *task = entry->value;
        if (task->tid == task->process->pid && task_abi(task))
            VECTOR_PUSH(&tids, task->tid);
    }
    VECTOR_EACH (tid, &tids)
        lift_unused_in(core, *tid);
    VECTOR_FREE(&tids);
}

static void report_left_behind(struct core *core, const struct task *task)
{
    if (!remote_memory_is_gone(task_memory(task)))
        report(core->reporter,
               "process %d may die of breakpoints, as its code can no longer be written; restart "
               "it soon",
               task->process->pid);
}

/* Each space is met once, at its first task. */
static void undo_edits(struct core *core)
{
    MAP_EACH (entry, &core->loop.tasks) {
        const struct task *task = entry->value;
        if (task_space(task)->tasks == task && task_abi(task) && !edits_undo(task_edits(task)))
            report_left_behind(core, task);
    }
}

/* The unused ends of code pages are as good with our bytes in them, should this fail. */
static void restore_caves(struct core *core)
{
    MAP_EACH (entry, &core->loop.tasks) {
        const struct task *task = entry->value;
        if (task_space(task)->tasks == task)
            scratch_restore_caves(&task_edits(task)->scratch, task_memory(task));
    }
}

void core_release(struct core *core, bool crashed)
{
    if (crashed) {
        core->recorder.consumer = NULL;
        core->reporter = NULL;
        detach_after_crash(&core->loop);
    }
    if (!crashed) {
        upkeep_release(core);
        lift_unused(core);
    }
    ENGINES_TELL(core, release, crashed);
    if (!crashed)
        finish_jobs(core);
    undo_edits(core);
    journal_close();
    detach_all(&core->loop);
    restore_caves(core);
    recorder_deliver(&core->recorder);
}

bool core_must_keep(const struct core *core)
{
    return detach_must_keep(&core->loop);
}

void core_keep(void)
{
    detach_keep();
}

bool core_command_status(const struct core *core, int *status)
{
    *status = core->loop.command_exit.status;
    return core->loop.command_exit.tid != 0;
}

void core_report_gaps(struct core *core)
{
    if (core->has_searched)
        unmatched_report(core->config, core->loop.store, core->reporter);
    tampering_report(core);
    variables_report_missing(core->registry, &core->config->variables, core->reporter);
    if (core->refused)
        report(core->reporter, "calls or returns were missed at %zu places", core->refused);
}
