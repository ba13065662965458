#include "engine/breakpoint/hold.h"

#include "base/clock.h"
#include "sysdeps/syscalls.h"

/* A thread that waits for its vfork child, or for a dead disk, may take for ever. */
static const uint64_t patience_ns = 3 * NS_PER_SECOND;
static const uint64_t look_interval_ns = 2 * NS_PER_MS;

static bool sleeps_harmlessly(const struct task *task)
{
    long number = proc_sleeping_syscall(task->tid);
    return number >= 0 && (task->vforking ||
                           !syscall_is_clone(task_abi(task) ? task_abi(task) : abi_all[0], number));
}

void hold_request(struct task *task, bool spare_sleepers)
{
    struct stop stop;
    task->awaited = !ptrace_current_stop(task->tid, &stop) &&
                    !(spare_sleepers && sleeps_harmlessly(task)) && ptrace_interrupt(task->tid);
    task->owes_pause |= task->awaited;
}

static bool is_zombie(pid_t tid)
{
    char text[512];
    const char *end = proc_read(tid, "stat", text, sizeof text) > 0 ? strrchr(text, ')') : NULL;
    return !end || end[2] == 'Z' || end[2] == 'X';
}

static bool has_settled(const struct task *task, bool look_closely)
{
    struct stop stop;
    return ptrace_current_stop(task->tid, &stop) ||
           (look_closely && (is_zombie(task->tid) || sleeps_harmlessly(task)));
}

static size_t count_awaited(struct engine *engine, bool look_closely)
{
    for (size_t i = engine->stops.next; i < engine->stops.stops.count; i++) {
        struct task *task = engine_task(engine, engine->stops.stops.items[i].tid);
        if (task)
            task->awaited = false;
    }
    size_t count = 0;
    MAP_EACH (entry, &engine->tasks) {
        struct task *task = entry->value;
        task->awaited = task->awaited && !has_settled(task, look_closely);
        count += task->awaited;
    }
    return count;
}

void hold_wait(struct engine *engine)
{
    uint64_t start = clock_now_ns(), looked = start;
    for (uint64_t now = start; now - start < patience_ns; now = clock_now_ns()) {
        bool look_closely = now - looked >= look_interval_ns;
        if (look_closely)
            looked = now;
        /* A thread in exec waits until we have reaped the others. */
        stop_queue_collect(&engine->stops, SIZE_MAX);
        if (!count_awaited(engine, look_closely))
            return;
        stops_sleep(look_interval_ns);
    }
    MAP_EACH (entry, &engine->tasks)
        ((struct task *)entry->value)->awaited = false;
}

void hold_space(struct engine *engine, const struct trap_space *space)
{
    MAP_EACH (entry, &engine->tasks)
        if (task_space(entry->value) == space)
            hold_request(entry->value, false);
    hold_wait(engine);
}
