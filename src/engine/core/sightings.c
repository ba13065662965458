/* A stop would end some system calls early, and make others begin their timeouts anew. So a
 * sleeping thread is read as it lies, and afterwards checked not to have run. Only one that runs is
 * paused, or one whose call ignores stops and whose stack cannot be read without its registers. */
#include "engine/core/sightings.h"

#include "base/clock.h"
#include "engine/core/state.h"
#include "recorder/waits.h"

#include <errno.h>

enum { MAX_LOOKS = 16 };

static const uint64_t pause_patience_ns = NS_PER_SECOND, pause_poll_ns = 2 * NS_PER_MS;

/* For a thread that we have woken to be back in its call. */
static const uint64_t settling_ns = 500 * NS_PER_MS;

struct sighting {
    pid_t tid;
    struct sleeper sleeper;
    struct backtrace backtrace;
    const struct vigil *vigil; /* a copy of the task's; NULL for --now */
    struct socket_tables *sockets;
    struct space *paused_in; /* once it has been paused */
};

static const char *state_in_words(const struct sighting *sighting)
{
    if (sighting->vigil)
        return "waiting since the attach";
    switch (sighting->sleeper.state) {
    case 'R':
        return "running";
    case 'D':
        return "uninterruptible";
    case 't':
    case 'T':
        return "stopped";
    default:
        return "waiting";
    }
}

static struct stopped_thread view_without_registers(struct task *task)
{
    struct stopped_thread thread = task_view(task);
    thread.registers = NULL;
    task_memory(task)->tid = task->tid;
    memory_cache_clear(task_core(task)->loop.cache);
    return thread;
}

/* With `must_be_unchanged`, returns false and records no call if the thread has run. */
static bool record(struct task *task, struct sighting *sighting, bool must_be_unchanged)
{
    struct recorder *recorder = &task_core(task)->recorder;
    struct stopped_thread thread = view_without_registers(task);
    struct wait wait = {&sighting->sleeper, state_in_words(sighting), 0, sighting->sockets};
    if (sighting->vigil)
        wait.duration_ns = clock_now_ns() - sighting->vigil->since_ns;
    waits_prepare(recorder, &thread, &wait);
    recorder_locate_all(recorder, &thread, &sighting->backtrace);

    size_t mark = recorder->pending.size;
    recorder_add_backtrace(recorder, &thread, &sighting->backtrace);
    waits_record(recorder, &thread, &wait);
    bool holds = !must_be_unchanged || sleeper_is_unchanged(task->tid, &sighting->sleeper);
    if (!holds)
        recorder->pending.size = mark;
    recorder_deliver(recorder);
    return holds;
}

static bool lacks_thread_pointer(struct task *task, address_t thread_pointer)
{
    return !thread_pointer &&
           recorder_interpreters(&task_core(task)->recorder, &task_space(task)->base)->count;
}

/* Returns false if registers would tell more. */
static bool unwind_asleep(struct task *task, struct sighting *sighting)
{
    struct core *core = task_core(task);
    struct stopped_thread thread = view_without_registers(task);
    struct backtrace_start start = {
        .thread_pointer = sleeper_thread_pointer(task->tid, &task_memory(task)->reader)};
    unwind_registers_from(task_abi(task)->machine, sighting->sleeper.pc, sighting->sleeper.stack,
                          &start.registers);
    struct backtrace *backtrace = &sighting->backtrace;
    recorder_unwind(&core->recorder, &thread, &start, backtrace);

    bool is_cut = backtrace->native_count && !backtrace->frames[backtrace->native_count - 1];
    bool is_blind = lacks_thread_pointer(task, start.thread_pointer);
    if (sleeper_ignores_stops(&sighting->sleeper, task_abi(task)))
        return !is_cut && !is_blind;
    if (is_blind && core_first_notice(core, NOTICE_ASLEEP))
        report(core->reporter,
               "thread %d has only native frames: without glibc, finding the application's would "
               "disturb its system call",
               task->tid);
    return true;
}

static void unwind_paused(struct task *task, struct sighting *sighting)
{
    const struct abi *abi = task_abi(task);
    struct sleeper now = {.stack = registers_stack(&task->registers),
                          .pc = registers_pc(&task->registers),
                          .state = 'S'};
    abi->syscall_get(task->tid, &task->registers, &now.call);

    /* Where the kernel restarts early, the registers no longer tell of the call. */
    bool is_as_seen = sighting->sleeper.state == 'S' && now.stack == sighting->sleeper.stack &&
                      sighting->sleeper.pc - now.pc <= abi->syscall_size;
    if (now.call.number < 0 || (now.call.result > -ERESTARTSYS && now.call.result != -EINTR))
        now = (struct sleeper){.call.number = -1, .pc = now.pc, .state = 'R'};
    if (!is_as_seen)
        sighting->sleeper = now;

    struct stopped_thread thread = task_view(task);
    struct backtrace_start start = {
        .registers.pc = now.pc, .thread_pointer = abi->thread_pointer(task->tid, &task->registers)};
    abi->dwarf_registers(&task->registers, start.registers.dwarf);
    recorder_unwind(&task_core(task)->recorder, &thread, &start, &sighting->backtrace);
    sighting->paused_in = task_space(task);
}

void sightings_task_paused(struct task *task)
{
    struct sighting *sighting = task_core(task)->sighting;
    struct vigil *vigil = &traced_task(task)->vigil;
    if (vigil->state != VIGIL_NONE) {
        vigil->state = VIGIL_DISTURBED;
        vigil->since_ns = clock_now_ns();
    }
    if (sighting && sighting->tid == task->tid && !sighting->paused_in)
        unwind_paused(task, sighting);
}

/* The thread runs on before its frames are named, which may take long. */
static void show_paused(struct core *core, struct task *task, struct sighting *sighting)
{
    core->sighting = sighting;
    task_request_pause(task);
    for (uint64_t start = clock_now_ns();
         task && !sighting->paused_in && clock_now_ns() - start < pause_patience_ns;) {
        loop_turn(&core->loop, pause_poll_ns);
        task = loop_task(&core->loop, sighting->tid);
        if (task && !sighting->paused_in && task->pause == PAUSE_NONE)
            task_request_pause(task); /* another stop has consumed the request */
    }
    core->sighting = NULL;
    if (!task || !task_abi(task) ||
        (sighting->paused_in && sighting->paused_in != task_space(task)))
        return;
    if (!sighting->paused_in) {
        sighting->sleeper = (struct sleeper){.call.number = -1, .state = 'R'};
        sighting->backtrace.native_count = sighting->backtrace.app_count = 0;
    }
    if (!sighting->vigil || sleeper_is_alike(&sighting->sleeper, &sighting->vigil->sleeper))
        record(task, sighting, false);
}

/* Returns false if the thread must be paused. */
static bool show_asleep(struct task *task, struct sighting *sighting)
{
    const struct vigil *vigil = sighting->vigil;
    for (int look = 0; look < MAX_LOOKS; look++) {
        if (!sleeper_read(task->tid, &sighting->sleeper)) {
            bool has_ended = sighting->sleeper.state == 'Z';
            sighting->sleeper.state = 'R';
            return vigil || has_ended;
        }
        if (vigil && sighting->sleeper.switches != vigil->sleeper.switches)
            return true;
        if (vigil)
            sighting->sleeper = vigil->sleeper;
        if (!unwind_asleep(task, sighting))
            return false;
        if (record(task, sighting, true))
            return true;
    }
    return false;
}

static void show(struct core *core, struct task *task, const struct vigil *vigil,
                 struct socket_tables *sockets)
{
    struct sighting sighting = {.tid = task->tid, .vigil = vigil, .sockets = sockets};
    if (!show_asleep(task, &sighting))
        show_paused(core, task, &sighting);
    free(sighting.backtrace.frames);
}

static int compare_tasks(const void *left, const void *right, void *loop)
{
    const struct task *a = loop_task(loop, *(const pid_t *)left);
    const struct task *b = loop_task(loop, *(const pid_t *)right);
    return a->process != b->process ? a->process->pid - b->process->pid : a->tid - b->tid;
}

/* Takes `tids`. */
static void show_each(struct core *core, pid_list tids)
{
    struct socket_tables sockets = {0};
    if (tids.count)
        qsort_r(tids.items, tids.count, sizeof *tids.items, compare_tasks, &core->loop);
    VECTOR_EACH (tid, &tids) {
        loop_turn(&core->loop, 0);
        struct task *task = loop_task(&core->loop, *tid);
        if (!task || !task_abi(task))
            continue;
        struct vigil vigil = traced_task(task)->vigil;
        if (core->config->now) {
            show(core, task, NULL, &sockets);
        } else if (vigil.state == VIGIL_WATCHING) {
            traced_task(task)->vigil.state = VIGIL_NONE;
            show(core, task, &vigil, &sockets);
        }
    }
    socket_tables_free(&sockets);
    VECTOR_FREE(&tids);
}

void sightings_show_all(struct core *core)
{
    pid_list tids = {0};
    MAP_EACH (entry, &core->loop.tasks) {
        struct task *task = entry->value;
        if (task_is_shown(task))
            VECTOR_PUSH(&tids, task->tid);
    }
    show_each(core, tids);
}

void sightings_task_seized(struct task *task)
{
    struct core *core = task_core(task);
    struct vigil *vigil = &traced_task(task)->vigil;
    if (!core->config->stuck_ns || !sleeper_read(task->tid, &vigil->sleeper) ||
        vigil->sleeper.call.number < 0)
        return;
    vigil->state = VIGIL_WATCHING;
    vigil->since_ns = clock_now_ns();
    core->has_vigils = true;
}

/* Our own stops count among a thread's switches, so after one the watch begins anew. */
static void settle(struct task *task, struct vigil *vigil, uint64_t now_ns)
{
    struct sleeper now;
    if (task->jobs || task->call) {
        vigil->since_ns = now_ns;
    } else if (sleeper_read(task->tid, &now) && now.state == vigil->sleeper.state &&
               sleeper_is_alike(&now, &vigil->sleeper)) {
        vigil->state = VIGIL_WATCHING;
        vigil->sleeper.switches = now.switches;
        vigil->since_ns = now_ns;
    } else if (now_ns - vigil->since_ns > settling_ns) {
        vigil->state = VIGIL_NONE;
    }
}

void sightings_show_stuck(struct core *core)
{
    if (LIKELY(!core->has_vigils))
        return;
    pid_list due = {0};
    uint64_t now_ns = clock_now_ns();
    core->has_vigils = false;
    MAP_EACH (entry, &core->loop.tasks) {
        struct task *task = entry->value;
        struct vigil *vigil = &traced_task(task)->vigil;
        core->has_vigils |= vigil->state != VIGIL_NONE;
        if (vigil->state == VIGIL_DISTURBED)
            settle(task, vigil, now_ns);
        else if (vigil->state == VIGIL_WATCHING && task_is_shown(task) &&
                 now_ns - vigil->since_ns > core->config->stuck_ns)
            VECTOR_PUSH(&due, task->tid);
    }
    show_each(core, due);
}
