/* Classifies each stop, dispatches it, and resumes its thread. */
#include "process/loop.h"

#include "base/clock.h"
#include "process/job.h"
#include "process/lifecycle.h"
#include "process/signals.h"

#include <sched.h>

/* Waking from sleep costs about as much as the rest of a stop. */
static const uint64_t spin_ns = 50 * NS_PER_US;

static const uint64_t orphan_wait_ns = 40 * NS_PER_MS;

static const uint64_t long_delay_ns = 2 * NS_PER_MS, long_work_ns = 20 * NS_PER_MS;

void loop_init(struct loop *loop)
{
    cpu_set_t cpus;
    loop->has_spare_core = sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) > 1;
    loop->crowd_size = stops_are_found_by_id() ? CROWD_SIZE : SIZE_MAX;
    loop->cache = memory_cache_new();
}

void loop_free(struct loop *loop)
{
    VECTOR(struct task *) tasks = {0};
    MAP_EACH (entry, &loop->tasks)
        VECTOR_PUSH(&tasks, entry->value);
    VECTOR_EACH (task, &tasks)
        task_remove(*task, NULL);
    VECTOR_FREE(&tasks);
    map_free(&loop->tasks);
    map_free_with_values(&loop->unclaimed);
    VECTOR_FREE(&loop->deferred);
    VECTOR_FREE(&loop->parked);
    stop_queue_free(&loop->stops);
    error_free(loop->failure);
    free(loop->cache);
}

void loop_fail(struct loop *loop, struct error *error)
{
    if (loop->failure)
        error_free(error);
    else
        loop->failure = error;
}

void loop_break(struct loop *loop, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = alloc_vformat(format, arguments);
    va_end(arguments);
    loop_fail(loop, error_new("internal error: %s; the tracer has detached, and the program runs "
                              "on; please report this",
                              text));
    free(text);
}

bool loop_wants_syscalls(struct loop *loop, const struct task *task)
{
    return task->restart.since_ns || loop->observer->wants_syscalls(loop->observer, task);
}

void loop_resume_ready(struct loop *loop)
{
    size_t count = loop->ready_count;
    loop->ready_count = 0; /* first, or after a crash a thread would be resumed at its next trap */
    for (size_t i = 0; i < count; i++)
        ptrace_resume(loop->ready[i], 0, false);
}

/* Waking an idle core costs more than handling a stop, and a burst of threads keeps it awake. */
static void resume_in_burst(struct loop *loop, const struct task *task)
{
    loop->ready[loop->ready_count++] = task->tid;
    if (loop->ready_count == RESUME_BURST || stop_queue_is_empty(&loop->stops))
        loop_resume_ready(loop);
}

static bool is_crowded(const struct loop *loop)
{
    return UNLIKELY(loop->tasks.count >= loop->crowd_size);
}

void loop_note_busy(struct loop *loop, uint64_t start_ns)
{
    if (!loop->busy_since_ns && clock_now_ns() - start_ns > long_work_ns)
        loop->busy_since_ns = start_ns;
}

static void tell_of_delay(struct loop *loop, struct task *task)
{
    uint64_t now = task->waits_since_ns && !task->call ? clock_now_ns() : 0;
    if (LIKELY(now < task->waits_since_ns + long_delay_ns) || !loop->observer->delayed)
        return;
    loop->observer->delayed(loop->observer, task, task->waits_since_ns, now);
    task->waits_since_ns = task->delay_told_ns = now;
}

void loop_resume(struct loop *loop, struct task *task)
{
    if (UNLIKELY(task_is_dying(task)))
        return;
    tell_of_delay(loop, task);
    task->waits_since_ns = task->call ? task->waits_since_ns : 0;
    if (UNLIKELY(task->park_ns)) {
        task->resume_at_ns = clock_now_ns() + task->park_ns;
        task->park_ns = 0;
    }
    if (UNLIKELY(task->resume_at_ns) && !task->call) {
        VECTOR_PUSH(&loop->parked, task->tid);
        return;
    }
    const struct stop *stop = &task->stop;
    bool until_syscall = loop_wants_syscalls(loop, task);
    const struct task *child =
        UNLIKELY(task->announced_child) ? loop_task(loop, task->announced_child) : NULL;
    if (is_crowded(loop)) {
        crowd_expect(&loop->crowd, task->tid);
        crowd_expect(&loop->crowd, task->announced_child);
    }
    task->announced_child = 0;
    task->in_syscall &= until_syscall;
    if (UNLIKELY(stop->kind == STOP_GROUP)) {
        task_set_state(task, TASK_LISTENING);
        ptrace_listen(task->tid);
        return;
    }
    task_set_state(task, child && child->vforked_from == task->tid ? TASK_VFORKING : TASK_RUNNING);
    if (stop->kind == STOP_SIGNAL && !stop->signal && !until_syscall)
        resume_in_burst(loop, task);
    else
        ptrace_resume(task->tid, stop->signal, until_syscall);
}

static void handle_signal(struct loop *loop, struct task *task)
{
    if (UNLIKELY(!registers_get(task->tid, &task->registers))) {
        task_set_state(task, TASK_DYING);
        return;
    }
    task_memory(task)->stack = registers_stack(&task->registers);
    task->stop.signal = loop->observer->signalled(loop->observer, task);
    task_memory(task)->stack = 0;
    if (UNLIKELY(task->stop.signal) && !task_is_dying(task))
        signal_prepare_delivery(task);
}

static void handle_syscall(struct loop *loop, struct task *task)
{
    struct syscall_stop stop;
    if (!ptrace_get_syscall(task->tid, task->in_syscall, &stop))
        return;
    task->in_syscall = !stop.is_exit;
    if (stop.is_exit) {
        if (task->pause) /* a syscall stop consumes PTRACE_INTERRUPT, so send it again */
            ptrace_interrupt(task->tid);
        restart_at_exit(&task->restart, stop.call.result);
    }
    loop->observer->syscall(loop->observer, task, &stop);
}

static void handle_pause(struct loop *loop, struct task *task, enum task_state before,
                         enum pause_request request)
{
    const struct abi *abi = task_abi(task);
    if (request == PAUSE_TO_UNBLOCK_TRAP)
        ptrace_unblock(task->tid, SIGTRAP);
    if (!abi || !registers_get(task->tid, &task->registers))
        return;
    if (task->stop.kind == STOP_GROUP)
        restart_cancel(&task->restart, abi, task->tid);
    else if (before != TASK_NEW && before != TASK_LISTENING)
        restart_if_disturbed(&task->restart, abi, task->tid, &task->registers,
                             &(struct timeout_source){.memory = &task_memory(task)->reader});

    /* The pause may have come between a trap instruction and its signal. */
    if (before == TASK_NEW || (task->stop.kind != STOP_GROUP && !ptrace_trap_is_pending(task->tid)))
        loop->observer->paused(loop->observer, task, before == TASK_NEW);
}

/* For every stop that leaves the thread what it is. */
static void handle(struct loop *loop, struct task *task, const struct stop *stop)
{
    enum task_state before = task->state;
    enum pause_request request = task->pause;
    task_set_state(task, TASK_STOPPED);
    task->stop = *stop;
    if (stop->kind != STOP_SYSCALL)
        task->pause = PAUSE_NONE;

    if (UNLIKELY(task->call) && job_ends_call(task))
        return;
    tell_of_delay(loop, task);
    if (LIKELY(stop->kind == STOP_SIGNAL))
        handle_signal(loop, task);
    else if (stop->kind == STOP_SYSCALL)
        handle_syscall(loop, task);
    else if (stop->kind == STOP_CLONE)
        lifecycle_announce_child(task, true);
    else
        handle_pause(loop, task, before, request);
    if (LIKELY(!task->jobs) || task->call)
        loop_resume(loop, task);
}

static bool is_held(const struct task *task)
{
    uint64_t until_ns = task_space(task)->held_until_ns;
    return UNLIKELY(until_ns) && !task->call && !task->passes_holds && clock_now_ns() < until_ns;
}

static void dispatch(struct loop *loop, const struct stop *stop)
{
    struct task *task = loop_task(loop, stop->tid);
    if (UNLIKELY(stop->signal != SIGTRAP))
        loop_resume_ready(loop);
    if (UNLIKELY(loop->tells_stops))
        report(loop->reporter, "debug: thread %d has wait status %#x", stop->tid, stop->status);
    if (UNLIKELY(!task) && !(task = lifecycle_meet_stranger(loop, stop)))
        return;
    loop->stops_handled++;
    task->awaited = false;
    task->deferred.tid = 0;
    /* At other stops it may have been asleep, and would have slept on. */
    if (!task->waits_since_ns && !task->call &&
        (stop->signal == SIGTRAP || stop->kind == STOP_SYSCALL))
        task->waits_since_ns = MAX(loop->collected_ns, task->delay_told_ns);
    memory_cache_clear(loop->cache);
    bool is_wanted = task->process->state != PROCESS_UNWANTED;
    if (LIKELY(is_wanted)) /* else its memory is not the space's */
        task_memory(task)->tid = task->tid;

    if (UNLIKELY(!is_wanted)) {
        ptrace_detach(task->tid, stop->signal);
        task_remove(task, NULL);
    } else if (UNLIKELY(stop->kind == STOP_EXITED)) {
        lifecycle_exit(task, stop);
    } else if (UNLIKELY(stop->kind == STOP_EXEC)) {
        task->resume_at_ns = 0;
        if (lifecycle_exec(task, stop) && !task->jobs)
            loop_resume(loop, task);
    } else if (is_held(task)) {
        task->deferred = *stop;
        VECTOR_PUSH(&loop->deferred, task->tid);
    } else {
        handle(loop, task, stop);
    }
    if (UNLIKELY(loop->jobs))
        jobs_run(loop);
}

/* Only the stops that are in the queue now. Handling one may collect others, so a program that is
 * quicker than we are would keep it from ever being empty. */
static void dispatch_queued(struct loop *loop)
{
    struct stop stop;
    loop->collected_ns = loop->busy_since_ns ? loop->busy_since_ns : clock_now_ns();
    loop->busy_since_ns = 0;
    for (size_t left = stop_queue_size(&loop->stops); left && stop_queue_pop(&loop->stops, &stop);
         left--)
        dispatch(loop, &stop);
}

/* A thread with a deferred stop has a later one in the queue only if it has been killed. */
static void dispatch_deferred(struct loop *loop)
{
    pid_list tids = loop->deferred;
    loop->deferred = (pid_list){0};
    VECTOR_EACH (tid, &tids) {
        struct task *task = loop_task(loop, *tid);
        if (!task || !task->deferred.tid)
            continue;
        struct stop stop = task->deferred;
        if (is_held(task))
            VECTOR_PUSH(&loop->deferred, *tid);
        else if (!stop_queue_has(&loop->stops, *tid))
            dispatch(loop, &stop);
    }
    VECTOR_FREE(&tids);
}

/* Returns how long it is until the next of them is due. One that a job has is parked again later.
 */
static uint64_t resume_parked(struct loop *loop, uint64_t now)
{
    uint64_t soonest_ns = UINT64_MAX;
    size_t kept = 0;
    VECTOR_EACH (tid, &loop->parked) {
        struct task *task = loop_task(loop, *tid);
        if (!task || !task->resume_at_ns || task->jobs || task->state != TASK_STOPPED)
            continue;
        if (now < task->resume_at_ns || (now != UINT64_MAX && is_held(task))) {
            soonest_ns =
                MIN(soonest_ns, now < task->resume_at_ns ? task->resume_at_ns - now : NS_PER_MS);
            loop->parked.items[kept++] = *tid;
        } else {
            task->resume_at_ns = 0;
            loop_resume(loop, task);
        }
    }
    loop->parked.count = kept;
    loop_resume_ready(loop);
    return soonest_ns;
}

void loop_unpark(struct loop *loop)
{
    resume_parked(loop, UINT64_MAX);
}

static bool collect(struct loop *loop)
{
    if (is_crowded(loop))
        crowd_collect(&loop->crowd, &loop->tasks, &loop->stops);
    else
        stop_queue_collect(&loop->stops, loop->tasks.count == 1 ? 1 : SIZE_MAX);
    return !stop_queue_is_empty(&loop->stops);
}

/* On a busy machine, the thread may be waiting for the very core that we spin on. So after each
 * further spin in vain, twice as many are left out. */
static bool spin(struct loop *loop, uint64_t start)
{
    enum { MAX_DOUBLINGS = 6 };
    if (loop->spins_to_skip) {
        loop->spins_to_skip--;
        return false;
    }
    while (clock_now_ns() - start < spin_ns) {
        if (collect(loop)) {
            loop->vain_spins = 0;
            return true;
        }
    }
    loop->spins_to_skip = (1U << loop->vain_spins) - 1;
    loop->vain_spins = MIN(loop->vain_spins + 1, MAX_DOUBLINGS);
    return false;
}

static void await_stops(struct loop *loop, uint64_t most_ns)
{
    if (collect(loop))
        return;
    loop->busy_since_ns = 0;
    if (!most_ns)
        return;
    uint64_t start = clock_now_ns();
    if (loop->has_spare_core && loop->is_brisk && spin(loop, start))
        return;
    if (is_crowded(loop))
        crowd_sleep(&loop->crowd, most_ns);
    else
        stops_sleep(most_ns);
    loop->is_brisk = collect(loop) && clock_now_ns() - start < 2 * spin_ns;
}

void loop_turn(struct loop *loop, uint64_t most_ns)
{
    if (UNLIKELY(loop->is_turning)) {
        loop_break(loop, "a handler has entered the loop again");
        return;
    }
    loop->is_turning = true;
    bool had_jobs = loop->jobs;
    if (UNLIKELY(had_jobs))
        jobs_run(loop);
    if (LIKELY(!had_jobs) || loop->jobs) { /* else the caller may want the threads as they are */
        if (UNLIKELY(loop->deferred.count)) {
            dispatch_deferred(loop);
            loop_resume_ready(loop);
            most_ns = loop->jobs ? most_ns : 0;
        }
        if (UNLIKELY(loop->parked.count)) {
            uint64_t due_in_ns = resume_parked(loop, clock_now_ns());
            most_ns = MIN(most_ns, due_in_ns);
        }
        await_stops(loop, UNLIKELY(loop->jobs) ? MIN(most_ns, jobs_due_in_ns(loop)) : most_ns);
        dispatch_queued(loop);
    }
    loop_resume_ready(loop);
    loop->is_turning = false;
}

/* A process that was killed in a fork leaves a child that we have not heard of yet. */
bool loop_is_empty(struct loop *loop)
{
    if (LIKELY(loop->tasks.count))
        return false;
    for (int look = 0; look < 2 && !collect(loop) && !loop->stops.childless; look++)
        stops_sleep(orphan_wait_ns);
    loop_turn(loop, 0);
    lifecycle_release_orphans(loop, true);
    return !loop->tasks.count;
}
