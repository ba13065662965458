/* The event loop. */
#include "engine/breakpoint/engine.h"

#include "base/clock.h"
#include "engine/breakpoint/rights.h"
#include "engine/breakpoint/signals.h"
#include "engine/breakpoint/syscalls.h"
#include "engine/breakpoint/tasks.h"
#include "probe/unmatched.h"
#include "probe/variables.h"

#include <sched.h>

static const uint64_t tick_ns = 40 * NS_PER_MS;

/* Waking from sleep costs about as much as the rest of a stop. */
static const uint64_t spin_ns = 50 * NS_PER_US;

struct engine *trap_new(const struct trace_config *config, struct record_consumer *consumer,
                        struct reporter *reporter, const volatile sig_atomic_t *leave)
{
    struct engine *engine = NEW(struct engine);
    *engine = (struct engine){.config = config,
                              .consumer = consumer,
                              .reporter = reporter,
                              .leave = leave,
                              .privileged = rights_of_tracer_suffice(),
                              .cache = memory_cache_new(),
                              .store = image_store_new(reporter),
                              .registry = registry_new(config, reporter)};
    engine->recorder =
        (struct recorder){.config = config, .registry = engine->registry, .consumer = consumer};
    return engine;
}

void trap_free(struct engine *engine)
{
    VECTOR(struct task *) tasks = {0};
    MAP_EACH (entry, &engine->tasks)
        VECTOR_PUSH(&tasks, entry->value);
    VECTOR_EACH (task, &tasks)
        task_remove(engine, *task);
    VECTOR_FREE(&tasks);
    map_free(&engine->tasks);
    map_free_with_values(&engine->unclaimed);
    graveyard_free(&engine->graveyard);
    VECTOR_FREE(&engine->stops.stops);
    recorder_free(&engine->recorder);
    registry_free(engine->registry);
    image_store_free(engine->store);
    free(engine->cache);
    free(engine);
}

bool engine_first_notice(struct engine *engine, enum notice notice)
{
    bool first = !(engine->noticed & notice);
    engine->noticed |= notice;
    return first;
}

void engine_debug(struct engine *engine, enum debug_topic topic, const char *format, ...)
{
    if (LIKELY(!(engine->config->debug & (topic | DEBUG_GENERAL * (topic == DEBUG_PROCESSES)))))
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vformat(format, arguments);
    va_end(arguments);
    report(engine->reporter, "debug: %s", text);
    free(text);
}

void engine_resume(struct engine *engine, struct task *task, int signal)
{
    /* An accelerator's records of this thread must come after ours. */
    if (engine->recorder.pending.size && (engine->config->in_step || engine->accelerator)) {
        recorder_deliver(&engine->recorder);
        if (engine->config->in_step)
            engine->consumer->flush(engine->consumer);
    }
    if (UNLIKELY(task->lost))
        task->lost = false;
    else if (UNLIKELY(task->group_stopped))
        ptrace_listen(task->tid);
    else
        ptrace_resume(task->tid, signal, syscalls_wanted(engine, task));
    task->group_stopped = task->has_announced = false;
    recorder_deliver(&engine->recorder);
}

void engine_resume_ready(struct engine *engine)
{
    for (size_t i = 0; i < engine->ready_count; i++)
        ptrace_resume(engine->ready[i], 0, false);
    engine->ready_count = 0;
    recorder_deliver(&engine->recorder);
}

/* Waking an idle core costs more than handling a stop, and a burst of threads keeps it awake. */
void engine_resume_soon(struct engine *engine, struct task *task)
{
    if (engine->accelerator || engine->config->in_step || task->lost || task->group_stopped ||
        syscalls_wanted(engine, task)) {
        engine_resume(engine, task, 0);
        return;
    }
    engine->ready[engine->ready_count++] = task->tid;
    if (engine->ready_count == RESUME_BURST || stop_queue_is_empty(&engine->stops))
        engine_resume_ready(engine);
}

static void handle_pause(struct engine *engine, struct task *task, const struct stop *stop)
{
    const struct abi *abi = task_abi(task);
    struct accelerator *accelerator = engine->accelerator;
    bool is_new = task->is_new;
    task->is_new = false;
    if (task->enters_trap_handler)
        ptrace_unblock(task->tid, SIGTRAP);
    task->enters_trap_handler = false;
    task->group_stopped = stop->kind == STOP_GROUP;
    if (abi && task->group_stopped)
        restart_cancel(&task->restart, abi, task->tid);
    else if (abi && !is_new && !task->was_stopped && registers_get(task->tid, &task->registers))
        restart_if_disturbed(&task->restart, abi, task->tid, &task->registers,
                             &task_space(task)->base.memory.reader);
    task->was_stopped = task->group_stopped;

    if (accelerator && abi) {
        if (is_new)
            accelerator->task_started(accelerator, task);
        else if (!task->group_stopped && !ptrace_trap_is_pending(task->tid))
            accelerator->idle(accelerator, task);
    }
    engine_resume(engine, task, 0);
}

/* A leader that had ended before we came is not among our tasks, until a thread takes its id. */
static struct task *adopt_leader(struct engine *engine, pid_t pid)
{
    struct task *former = engine_task(engine, ptrace_event_thread(pid));
    return former ? task_add(engine, former->process, pid, 0) : NULL;
}

void engine_dispatch(struct engine *engine, const struct stop *stop)
{
    struct task *task = engine_task(engine, stop->tid);
    if (UNLIKELY(stop->signal != SIGTRAP))
        engine_resume_ready(engine);
    if (UNLIKELY(engine->config->debug))
        engine_debug(engine, DEBUG_EVENTS, "thread %d has wait status %#x", stop->tid,
                     stop->status);
    if (UNLIKELY(!task) && (stop->kind != STOP_EXEC || !(task = adopt_leader(engine, stop->tid)))) {
        tasks_hold_unclaimed(engine, stop);
        return;
    }
    if (UNLIKELY(task->process->unwanted)) {
        ptrace_detach(task->tid, stop->signal);
        task_remove(engine, task);
        return;
    }
    memory_cache_clear(engine->cache);
    task_space(task)->base.memory.tid = task->tid;
    task->vforking = false;
    task->owes_pause &= stop->kind == STOP_SYSCALL;

    switch (stop->kind) {
    case STOP_SIGNAL:
        signals_handle(engine, task, stop->signal);
        break;
    case STOP_SYSCALL:
        if (UNLIKELY(rights_need_watching(engine, task)) && rights_free_child(engine, task))
            break;
        syscalls_handle(engine, task);
        engine_resume(engine, task, 0);
        break;
    case STOP_INTERRUPT:
    case STOP_GROUP:
        handle_pause(engine, task, stop);
        break;
    case STOP_CLONE:
        tasks_handle_clone(engine, task);
        engine_resume(engine, task, 0);
        break;
    case STOP_EXEC:
        tasks_handle_exec(engine, task);
        break;
    case STOP_EXITED:
        tasks_handle_exit(engine, task, stop);
        break;
    }
}

struct pace {
    bool spare_core;
    bool brisk; /* the last stop came soon after the one before */
    uint64_t next_tick_ns;
};

static bool has_spare_core(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) > 1;
}

static bool collect(struct engine *engine)
{
    stop_queue_collect(&engine->stops, engine->tasks.count == 1 ? 1 : SIZE_MAX);
    return !stop_queue_is_empty(&engine->stops);
}

static void await_stops(struct engine *engine, struct pace *pace, uint64_t start)
{
    uint64_t most_ns = pace->next_tick_ns - start;
    if (engine->accelerator) {
        uint64_t allowed_ns = engine->accelerator->poll(engine->accelerator);
        most_ns = MIN(most_ns, allowed_ns);
    }
    if (collect(engine) || !most_ns)
        return;
    while (pace->spare_core && pace->brisk && clock_now_ns() - start < spin_ns)
        if (collect(engine))
            return;
    stops_sleep(most_ns);
    pace->brisk = collect(engine) && clock_now_ns() - start < 2 * spin_ns;
}

static void tick(struct engine *engine)
{
    engine->consumer->flush(engine->consumer);
    tasks_release_orphans(engine, false);
    graveyard_expire(&engine->graveyard);
}

void engine_dispatch_queued(struct engine *engine)
{
    struct stop stop;
    for (size_t left = stop_queue_size(&engine->stops);
         left && !engine->consumer->satisfied && stop_queue_pop(&engine->stops, &stop); left--)
        engine_dispatch(engine, &stop);
}

/* A process that was killed in a fork leaves a child that we have not heard of yet. */
static bool finds_orphans(struct engine *engine)
{
    for (int look = 0; look < 2 && !collect(engine) && !engine->stops.childless; look++)
        stops_sleep(tick_ns);
    engine_dispatch_queued(engine);
    tasks_release_orphans(engine, true);
    return engine->tasks.count > 0;
}

struct error *trap_run(struct engine *engine)
{
    uint64_t start = clock_now_ns(), limit = engine->config->duration_ns;
    struct pace pace = {.spare_core = has_spare_core(), .next_tick_ns = start + tick_ns};
    while (!*engine->leave && !engine->consumer->satisfied && !engine->failure &&
           (engine->tasks.count || finds_orphans(engine))) {
        uint64_t now = clock_now_ns();
        if (limit && now - start >= limit)
            break;
        if (now >= pace.next_tick_ns) {
            tick(engine);
            pace.next_tick_ns = now + tick_ns;
        }
        engine_resume_ready(engine);
        await_stops(engine, &pace, now);
        engine_dispatch_queued(engine);
    }
    return engine->failure;
}

bool trap_command_status(const struct engine *engine, int *status)
{
    *status = engine->command_status;
    return engine->command_ended;
}

void trap_report_gaps(struct engine *engine)
{
    if (engine->searched)
        unmatched_report(engine->config, engine->store, engine->reporter);
    variables_report_missing(engine->registry, &engine->config->variables, engine->reporter);
    if (engine->refused)
        report(engine->reporter, "calls or returns were missed at %zu places", engine->refused);
}
