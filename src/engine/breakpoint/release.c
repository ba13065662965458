/* Lets the tracees go. This also runs after a crash, so it asks the kernel what state each thread
 * is in, and trusts our own notes as little as it can. */
#include "engine/breakpoint/bypass.h"
#include "engine/breakpoint/hold.h"
#include "engine/breakpoint/modules.h"
#include "engine/breakpoint/tasks.h"

#include <errno.h>
#include <sched.h>
#include <sys/wait.h>

enum { MAX_ROUNDS = 8 };

static bool has_watches(const struct task *task)
{
    return task->next_watch > 0;
}

static void restore_code(struct engine *engine)
{
    MAP_EACH (entry, &engine->tasks) {
        struct trap_space *space = task_space(entry->value);
        if (space->restored || !space->base.abi)
            continue;
        space->restored = true;
        breakpoints_lift_all(&space->breakpoints);
        modules_lower_semaphores(space, &space->base.memory);
    }
}

static bool is_trap_at(struct trap_space *space, address_t address)
{
    const struct abi *abi = space->base.abi;
    uint8_t bytes[sizeof abi->trap];
    return remote_memory_peek(&space->base.memory, address, bytes, abi->trap_size) ==
               abi->trap_size &&
           !memcmp(bytes, abi->trap, abi->trap_size);
}

/* Puts a thread that has hit a breakpoint back before it. Returns the signal that is left for the
 * program. The code is its own again, so a trap that is still there is the program's. */
static int undo_trap(struct task *task)
{
    struct trap_space *space = task_space(task);
    struct registers *registers = &task->registers;
    address_t at = registers_pc(registers) - space->base.abi->trap_advance;
    const struct breakpoint *breakpoint = breakpoint_at(&space->breakpoints, at);
    siginfo_t info;
    if (!ptrace_get_signal(task->tid, &info))
        return 0;
    if (info.si_code == TRAP_HWBKPT && has_watches(task))
        return 0;
    bool by_instruction = info.si_code == SI_KERNEL || info.si_code == TRAP_BRKPT;
    if (by_instruction && is_trap_at(space, at) && !bypass_is_at_exit(space, registers))
        return SIGTRAP;
    if (breakpoint && (by_instruction || (breakpoint->examined && !breakpoint->is_short)))
        registers_move(registers, at, registers_stack(registers));
    return by_instruction ? 0 : SIGTRAP;
}

static void scrub_new_child(struct engine *engine, const struct task *task)
{
    struct trap_space *space = task_space(task);
    pid_t child = ptrace_event_thread(task->tid);
    if (child && !task->has_announced && !engine_task(engine, child) &&
        !(ptrace_clone_flags(task->tid, space->base.abi, &space->base.memory.reader) & CLONE_VM))
        tasks_scrub_child(engine, space, child);
}

/* Returns the signal to deliver. */
static int mend(struct engine *engine, struct task *task, const struct stop *stop)
{
    struct trap_space *space = task_space(task);
    int signal = stop->signal;
    if (!space->base.abi || stop->kind == STOP_EXEC || !registers_get(task->tid, &task->registers))
        return signal;
    space->base.memory.tid = task->tid;
    memory_cache_clear(engine->cache);
    if (stop->kind == STOP_CLONE)
        scrub_new_child(engine, task);
    if (signal == SIGTRAP)
        signal = undo_trap(task);

    struct registers moved = task->registers;
    const struct displaced_insn *slot = bypass_leave(space, &moved);
    if (slot && !slot->is_syscall)
        task->registers = moved;
    if (stop->kind == STOP_SIGNAL || stop->kind == STOP_INTERRUPT || stop->kind == STOP_GROUP)
        registers_set(task->tid, &task->registers);
    if (stop->kind == STOP_SIGNAL || stop->kind == STOP_INTERRUPT)
        restart_if_disturbed(&task->restart, space->base.abi, task->tid, &task->registers, NULL);
    if (has_watches(task))
        registers_watch(task->tid, (const address_t[WATCHES]){0});
    return signal;
}

/* A detach wakes a thread as a signal does, so it would disturb a call that is only starting. */
static bool is_in_disturbed_call(pid_t tid)
{
    struct syscall_stop stop;
    return ptrace_get_syscall(tid, &stop) &&
           (stop.is_exit ? stop.call.result == -EINTR
                         : stop.abi && restart_is_needed_by(stop.abi, stop.call.number));
}

/* Returns false if the thread must stop once more. */
static bool release_stopped(struct engine *engine, struct task *task, const struct stop *stop)
{
    /* A stop of ours may come between a breakpoint and its signal. And from a system call that we
     * disturb, a thread must go on to where it can be restarted. */
    bool trap_pending = (stop->kind == STOP_INTERRUPT || stop->kind == STOP_GROUP) &&
                        ptrace_trap_is_pending(task->tid);
    bool disturbed = stop->kind == STOP_SYSCALL && is_in_disturbed_call(task->tid) &&
                     ptrace_interrupt(task->tid);
    if (trap_pending || disturbed) {
        ptrace_resume(task->tid, 0, false);
        return false;
    }
    int signal = mend(engine, task, stop);
    if (!task->process->filtered)
        ptrace_detach(task->tid, signal);
    else if (stop->kind == STOP_GROUP)
        ptrace_listen(task->tid);
    else
        ptrace_resume(task->tid, signal, false);
    return true;
}

/* The stops in the queue are found again from the kernel; only the ends matter. */
static void note_ends(struct engine *engine, bool crashed)
{
    struct stop stop;
    while (stop_queue_pop(&engine->stops, &stop)) {
        struct task *task = engine_task(engine, stop.tid);
        if (task) /* it has woken, or has our filter; and its signal is now ours to pass on */
            task->released = false;
        if (task && stop.kind == STOP_EXITED && !crashed)
            tasks_handle_exit(engine, task, &stop);
        else if (!task && stop.kind != STOP_EXITED && !crashed)
            tasks_hold_unclaimed(engine, &stop);
    }
}

static bool release_round(struct engine *engine)
{
    bool done = true;
    MAP_EACH (entry, &engine->tasks) {
        struct task *task = entry->value;
        struct stop stop;
        if (task->released)
            continue;
        task->released =
            !ptrace_current_stop(task->tid, &stop) || release_stopped(engine, task, &stop);
        task->awaited = !task->released;
        done &= task->released;
    }
    return done;
}

void trap_release(struct engine *engine, bool crashed)
{
    if (crashed) {
        engine->recorder.consumer = NULL;
        engine->reporter = NULL;
    }
    engine_resume_ready(engine);
    if (engine->accelerator)
        engine->accelerator->release(engine->accelerator, crashed);
    restore_code(engine);

    /* From here on no thread can hit a breakpoint, so one that sleeps has none to tell of. */
    MAP_EACH (entry, &engine->tasks)
        hold_request(entry->value, !has_watches(entry->value));
    for (int round = 0; round < MAX_ROUNDS; round++) {
        hold_wait(engine);
        note_ends(engine, crashed);
        if (release_round(engine))
            break;
    }

    MAP_EACH (entry, &engine->tasks) {
        struct trap_space *space = task_space(entry->value);
        scratch_restore_caves(&space->scratch, &space->base.memory);
    }
    MAP_EACH (entry, &engine->unclaimed) {
        tasks_scrub_child(engine, NULL, (pid_t)entry->key);
        if (trap_uses_seccomp(engine->config))
            ptrace_resume((pid_t)entry->key, 0, false);
    }
    recorder_deliver(&engine->recorder);
}

bool trap_must_keep(const struct engine *engine)
{
    return trap_uses_seccomp(engine->config) && !engine->stops.childless;
}

void trap_keep(void)
{
    int status;
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
        struct stop stop = stop_classify(tid, status);
        if (tid > 0 && stop.kind == STOP_GROUP)
            ptrace_listen(tid);
        else if (tid > 0 && stop.kind != STOP_EXITED)
            ptrace_resume(tid, stop.signal, false);
    }
}
