#include "process/hold.h"

#include "base/clock.h"
#include "sysdeps/syscalls.h"

#include <sched.h>
#include <string.h>

static const uint64_t look_interval_ns = 2 * NS_PER_MS, any_task_patience_ns = NS_PER_SECOND;

static bool is_stopped(pid_t tid)
{
    struct stop stop;
    return ptrace_current_stop(tid, &stop);
}

static bool is_zombie(pid_t tid)
{
    char text[512];
    const char *end = proc_read(tid, "stat", text, sizeof text) > 0 ? strrchr(text, ')') : NULL;
    return !end || end[2] == 'Z' || end[2] == 'X';
}

static bool sleeps_harmlessly(const struct task *task)
{
    long number = proc_sleeping_syscall(task->tid);
    return number >= 0 && !task->call &&
           (task->state == TASK_VFORKING ||
            !syscall_is_clone(task_abi(task) ? task_abi(task) : abi_all[0], number));
}

void hold_request(struct task *task, bool spare_sleepers)
{
    task->awaited = !is_stopped(task->tid) && !(spare_sleepers && sleeps_harmlessly(task));
    if (task->awaited)
        task_request_pause(task);
}

bool hold_is_complete(struct loop *loop, bool look_closely)
{
    STOP_QUEUE_EACH (stop, &loop->stops) {
        struct task *task = loop_task(loop, stop->tid);
        if (task)
            task->awaited = false;
    }
    bool complete = true;
    MAP_EACH (entry, &loop->tasks) {
        struct task *task = entry->value;
        if (task->awaited && look_closely)
            task->awaited =
                !is_stopped(task->tid) && !is_zombie(task->tid) && !sleeps_harmlessly(task);
        complete &= !task->awaited;
    }
    return complete;
}

bool hold_wait(struct loop *loop, uint64_t patience_ns)
{
    uint64_t start = clock_now_ns(), looked = start;
    for (uint64_t now = start;; now = clock_now_ns()) {
        bool is_late = now - start >= patience_ns;
        bool look_closely = is_late || now - looked >= look_interval_ns;
        if (look_closely)
            looked = now;
        /* A thread in exec waits until we have reaped the others. */
        stop_queue_collect(&loop->stops, SIZE_MAX);
        if (hold_is_complete(loop, look_closely))
            return true;
        if (is_late)
            return false;
        stops_sleep(look_interval_ns);
    }
}

bool hold_space(struct space *space, uint64_t patience_ns)
{
    loop_resume_ready(space->loop);
    SPACE_EACH_TASK (task, space)
        hold_request(task, false);
    bool complete = hold_wait(space->loop, patience_ns);
    SPACE_EACH_TASK (task, space)
        task->awaited = false;
    return complete;
}

static pid_t await_first_stop(pid_t child)
{
    for (uint64_t start = clock_now_ns(); !is_stopped(child); stops_sleep(look_interval_ns))
        if (is_zombie(child) || clock_now_ns() - start > any_task_patience_ns)
            return 0;
    return child;
}

/* A child that is not followed has a memory of its own, and so has a thread at an exec that the
 * loop has yet to handle. */
static bool is_stopped_in_its_space(const struct task *task)
{
    struct stop stop;
    return task->process->state != PROCESS_UNWANTED && ptrace_current_stop(task->tid, &stop) &&
           (stop.kind != STOP_EXEC ||
            (task->state == TASK_STOPPED && task->stop.kind == STOP_EXEC));
}

pid_t hold_any_task(struct space *space)
{
    if (!space->tasks)
        return await_first_stop(space->base.memory.tid);
    const struct task *likely = loop_task(space->loop, space->base.memory.tid);
    if (likely && task_space(likely) == space && is_stopped_in_its_space(likely))
        return likely->tid;

    /* A thread that sleeps in the kernel, deaf to the request, may soon wake. */
    uint64_t start = clock_now_ns();
    for (bool any_lives = true; any_lives && clock_now_ns() - start < any_task_patience_ns;) {
        any_lives = false;
        SPACE_EACH_TASK (task, space) {
            hold_request(task, false);
            if (task->awaited)
                hold_wait(space->loop, any_task_patience_ns);
            task->awaited = false;
            if (is_stopped_in_its_space(task))
                return task->tid;
            any_lives |= !is_stopped(task->tid) && !is_zombie(task->tid);
        }
    }
    return 0;
}
