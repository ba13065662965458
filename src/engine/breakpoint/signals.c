#include "engine/breakpoint/signals.h"

#include "engine/breakpoint/bypass.h"
#include "engine/breakpoint/calls.h"
#include "engine/breakpoint/copies.h"
#include "engine/breakpoint/modules.h"
#include "engine/breakpoint/remote.h"
#include "sysdeps/borrow.h"

static bool is_caught(const struct task *task, int signal)
{
    struct proc_status status;
    return proc_read_status(task->tid, &status) && status.caught >> (signal - 1) & 1;
}

void signals_deliver(struct engine *engine, struct task *task, int signal)
{
    if (task_abi(task)) {
        bypass_before_signal(task, signal);
        restart_if_disturbed(&task->restart, task_abi(task), task->tid, &task->registers,
                             &task_space(task)->base.memory.reader);
    }
    if (task->restart.since_ns && is_caught(task, signal)) /* the call ends after all */
        task->restart.since_ns = 0;
    /* A breakpoint that is hit while SIGTRAP is blocked takes away the program's handler, so stop
     * the thread before the handler's first instruction, and unblock it. */
    if (signal == SIGTRAP && is_caught(task, signal))
        task->enters_trap_handler = ptrace_interrupt(task->tid);
    task->signalled = true;
    if (task_is_shown(task))
        recorder_add(&engine->recorder,
                     &(struct record){.kind = RECORD_SIGNAL,
                                      .thread = (uint32_t)task->tid,
                                      .code = (uint16_t)signal,
                                      .address = registers_pc(&task->registers)},
                     NULL, 0);
    engine_resume(engine, task, signal);
}

static void set_pc(struct task *task, address_t pc)
{
    registers_move(&task->registers, pc, registers_stack(&task->registers));
}

static void pass(struct engine *engine, struct task *task, struct breakpoint *breakpoint)
{
    struct trap_space *space = task_space(task);
    address_t destination = bypass_destination(engine, task, breakpoint);
    if (!bypass_is_replay(task) && !task->lost) {
        if (breakpoint->roles & ROLE_RETURN)
            calls_return(engine, task, breakpoint->address, breakpoint->in_go);
        if (breakpoint->roles & (ROLE_LONGJMP | ROLE_CATCH))
            calls_leap(task, breakpoint->roles);
        if (breakpoint->roles & ROLE_LOADER)
            modules_update(engine, space);
        calls_enter(engine, task, breakpoint);
    }
    set_pc(task, destination);
}

static void hit(struct engine *engine, struct task *task, struct breakpoint *breakpoint)
{
    struct accelerator *accelerator = engine->accelerator;
    set_pc(task, breakpoint->address);
    if (LIKELY(breakpoint->state == BREAKPOINT_ARMED)) {
        if (accelerator && accelerator->hit(accelerator, task, breakpoint))
            return;
        pass(engine, task, breakpoint);
    }
    task->signalled = false;
    if (!task->lost)
        registers_set_pc_only(task->tid, &task->registers);
    if (accelerator)
        accelerator->idle(accelerator, task);
    engine_resume_soon(engine, task);
}

static bool is_watched(const struct task *task, address_t pc)
{
    for (size_t i = 0; i < WATCHES; i++)
        if (task->watches[i] == pc)
            return true;
    return false;
}

/* Runs the instruction with its hardware breakpoint off, and leaves that on for outer calls that
 * return to the same place. Returns the signal that has come instead, or 0. */
static int step_past_watch(struct engine *engine, struct task *task)
{
    address_t pc = registers_pc(&task->registers), others[WATCHES];
    for (size_t i = 0; i < WATCHES; i++)
        others[i] = task->watches[i] == pc ? 0 : task->watches[i];
    registers_watch(task->tid, others);

    uint64_t mask;
    siginfo_t info = {0};
    if (!remote_is_syscall(task_space(task), pc) && ptrace_get_mask(task->tid, &mask)) {
        ptrace_set_mask(task->tid, mask | ASYNCHRONOUS_SIGNALS);
        task->lost = !borrow_for_step(&engine->stops, task->tid, &info);
        ptrace_set_mask(task->tid, mask);
        memory_cache_clear(engine->cache);
    }
    if (info.si_signo == SIGTRAP && info.si_code == TRAP_TRACE) {
        registers_watch(task->tid, task->watches);
        return 0;
    }
    memcpy(task->watches, others, sizeof others);
    return info.si_signo;
}

static void hit_watch(struct engine *engine, struct task *task)
{
    calls_return(engine, task, registers_pc(&task->registers), false);
    int signal = registers_pass_watch(task->tid) ? 0 : step_past_watch(engine, task);
    if (task->lost)
        return;
    if (signal)
        signals_handle(engine, task, signal);
    else
        engine_resume(engine, task, 0);
}

/* Returns false for a SIGTRAP that is the program's. */
static bool handle_trap(struct engine *engine, struct task *task)
{
    struct trap_space *space = task_space(task);
    address_t pc = registers_pc(&task->registers);
    struct breakpoint *breakpoint =
        breakpoint_at(&space->breakpoints, pc - space->base.abi->trap_advance);

    /* Only our trap leaves a thread in the middle of an instruction, so most hits need no more. */
    if (LIKELY(breakpoint && breakpoint->state == BREAKPOINT_ARMED && breakpoint->examined &&
               !breakpoint->is_short && !task->process->own_traps)) {
        hit(engine, task, breakpoint);
        return true;
    }

    siginfo_t info;
    if (!ptrace_get_signal(task->tid, &info))
        return true;
    if (info.si_code == TRAP_HWBKPT && is_watched(task, pc)) {
        hit_watch(engine, task);
        return true;
    }
    bool by_instruction = info.si_code == SI_KERNEL || info.si_code == TRAP_BRKPT;
    if (!breakpoint && by_instruction &&
        copies_mend(engine, task, pc - space->base.abi->trap_advance))
        breakpoint = breakpoint_at(&space->breakpoints, pc - space->base.abi->trap_advance);
    if (breakpoint && breakpoint->original_size && by_instruction) {
        hit(engine, task, breakpoint);
        return true;
    }
    if (by_instruction && bypass_is_at_exit(space, &task->registers)) {
        bypass_leave(space, &task->registers);
        registers_set(task->tid, &task->registers);
        engine_resume(engine, task, 0);
        return true;
    }

    /* A SIGTRAP that was sent just as the thread hit a breakpoint has swallowed ours. The thread
     * will hit it again after the handler. */
    if (breakpoint && breakpoint->examined && !breakpoint->is_short) {
        set_pc(task, breakpoint->address);
        registers_set_pc_only(task->tid, &task->registers);
    }
    task->process->own_traps = true;
    return false;
}

void signals_handle(struct engine *engine, struct task *task, int signal)
{
    struct accelerator *accelerator = engine->accelerator;
    if (!registers_get(task->tid, &task->registers))
        return;
    if (signal == SIGTRAP && task_abi(task) && handle_trap(engine, task))
        return;
    if (!accelerator || !accelerator->signal(accelerator, task, signal))
        signals_deliver(engine, task, signal);
}
