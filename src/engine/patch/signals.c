#include "engine/patch/signals.h"

#include "engine/breakpoint/bypass.h"
#include "engine/breakpoint/copies.h"
#include "engine/breakpoint/signals.h"
#include "engine/patch/patches.h"
#include "engine/patch/threads.h"
#include "sysdeps/borrow.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_STEPS = 1024 };

static bool is_fault(const siginfo_t *info)
{
    return !(ASYNCHRONOUS_SIGNALS >> (info->si_signo - 1) & 1) && info->si_code > 0;
}

static bool is_in_agent(const struct fast_space *space, address_t pc)
{
    const struct module *agent = space_module_at(&space->trap->base, space->agent.enter);
    return agent && module_contains(agent, pc);
}

static bool is_in_our_code(const struct task *task)
{
    const struct scratch *scratch = &task_space(task)->scratch;
    address_t pc = registers_pc(&task->registers);
    const struct displaced_mark *mark;
    return is_in_agent(task_fast_space(task), pc) ||
           (scratch_area_at(scratch, pc) && !scratch_slot_at(scratch, pc, &mark));
}

static bool is_at_breakpoint(const struct task *task)
{
    const struct breakpoint *breakpoint =
        breakpoint_at(&task_space(task)->breakpoints, registers_pc(&task->registers));
    return breakpoint && breakpoint->state == BREAKPOINT_ARMED;
}

/* Only a queued signal may keep its details when another process sends it. */
static void resend(const struct task *task, siginfo_t *info)
{
    if (syscall(SYS_rt_tgsigqueueinfo, task->process->pid, task->tid, info->si_signo, info) != 0)
        tgkill(task->process->pid, task->tid, info->si_signo);
}

/* Takes the thread, an instruction at a time, to where it is busy or out of our code. Neither is
 * far. A fault on the way will happen again after the handler. Returns false if it has died. */
static bool step_out(struct task *task)
{
    struct engine *engine = task_fast_space(task)->fast->engine;
    for (int steps = 0; steps < MAX_STEPS && is_in_our_code(task) && !threads_is_busy(task) &&
                        !is_at_breakpoint(task);
         steps++) {
        siginfo_t info;
        if (!borrow_for_step(&engine->stops, task->tid, &info) ||
            !registers_get(task->tid, &task->registers))
            return false;
        if (!is_fault(&info))
            resend(task, &info);
        if (!is_fault(&info) || info.si_signo != SIGTRAP)
            break;
    }
    memory_cache_clear(engine->cache);
    return true;
}

/* The handler will come back to a thunk, however late, and perhaps to the thread's ring. */
static void keep_our_memory(struct task *task)
{
    struct trap_space *space = task_space(task);
    if (!is_in_agent(space->fast, registers_pc(&task->registers)))
        return;
    space->fast->was_interrupted = true;
    VECTOR_EACH (area, &space->scratch.areas)
        scratch_pin(area, &space->base);
}

/* No unwinder knows its way out of a thunk. */
static void leave_thunk(struct task *task)
{
    address_t start = patches_rewind(task_fast_space(task), registers_pc(&task->registers));
    if (!start)
        return;
    registers_move(&task->registers, start, registers_stack(&task->registers));
    registers_set(task->tid, &task->registers);
}

void fast_deliver_held_signal(struct task *task)
{
    struct engine *engine = task_fast_space(task)->fast->engine;
    struct fast_thread *thread = task->fast;
    if (task->lost || !step_out(task)) {
        task->lost = true;
        engine_resume(engine, task, 0);
    } else if (threads_is_busy(task) ||
               registers_pc(&task->registers) == task_fast_space(task)->agent.stop) {
        if (thread->ring)
            thread->ring->shared->owes_stop = 1;
        engine_resume(engine, task, 0);
    } else {
        thread->holds_signal = false;
        ptrace_set_mask(task->tid, thread->mask);
        ptrace_set_signal(task->tid, &thread->signal);
        leave_thunk(task);
        keep_our_memory(task);
        signals_deliver(engine, task, thread->signal.si_signo);
    }
}

void fast_resend_held_signal(struct task *task)
{
    struct fast_thread *thread = task->fast;
    if (!thread || !thread->holds_signal)
        return;
    thread->holds_signal = false;
    ptrace_set_mask(task->tid, thread->mask);
    resend(task, &thread->signal);
}

static bool step_over_fault(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    address_t pc = registers_pc(&task->registers);
    struct agent_fixup fixup;
    for (address_t at = space->agent.fixups;
         memory_read_all(&fast_memory(space)->reader, at, &fixup, sizeof fixup) && fixup.start;
         at += sizeof fixup) {
        if (pc >= at + (uint64_t)fixup.start && pc < at + (uint64_t)fixup.end) {
            registers_move(&task->registers, at + (uint64_t)fixup.resume,
                           registers_stack(&task->registers));
            return registers_set_pc_only(task->tid, &task->registers);
        }
    }
    return false;
}

/* The agent has run out of stack, and a handler of that does not return. */
static void abandon_record(struct task *task)
{
    struct agent_thread *shared = task->fast->ring->shared;
    shared->written = shared->head;
    shared->lost++;
    shared->busy = 0;
    fast_resend_held_signal(task);
}

/* The program has faulted in its own instruction, which a patch had moved. */
static void move_fault_home(struct task *task, siginfo_t *info)
{
    address_t pc = registers_pc(&task->registers), home = patches_withdraw(task, pc);
    if (!home)
        return;
    registers_move(&task->registers, home, registers_stack(&task->registers));
    registers_set(task->tid, &task->registers);
    if (is_at_breakpoint(task))
        bypass_expect_replay(task);
    if ((address_t)info->si_addr == pc) {
        info->si_addr = (void *)home;
        ptrace_set_signal(task->tid, info);
    }
}

static bool return_to_copy(struct task *task, const siginfo_t *info)
{
    struct fast_space *space = task_fast_space(task);
    address_t pc = registers_pc(&task->registers), original;
    address_t copy = (address_t)info->si_addr == pc ? patches_mend_copy(space, pc, &original) : 0;
    if (!copy)
        return false;
    copies_report(space->fast->engine, task, space_module_at(&space->trap->base, original));
    registers_move(&task->registers, copy, registers_stack(&task->registers));
    return registers_set_pc_only(task->tid, &task->registers);
}

static bool intercept_fault(struct task *task, siginfo_t *info)
{
    struct fast_space *space = task_fast_space(task);
    if (info->si_signo != SIGTRAP && (step_over_fault(task) || return_to_copy(task, info))) {
        engine_resume(space->fast->engine, task, 0);
        return true;
    }
    if (!is_in_agent(space, registers_pc(&task->registers))) {
        if (is_in_our_code(task))
            move_fault_home(task, info);
    } else if (threads_is_busy(task)) {
        abandon_record(task);
    }
    keep_our_memory(task);
    return false;
}

bool fast_intercept_signal(struct task *task, int signal)
{
    siginfo_t info;
    if (signal == SIGSTOP || !ptrace_get_signal(task->tid, &info))
        return false;
    if (is_fault(&info))
        return intercept_fault(task, &info);
    if (!threads_is_busy(task) && !is_in_our_code(task))
        return false;
    if (!task->fast)
        task->fast = NEW(struct fast_thread);
    struct fast_thread *thread = task->fast;
    if (thread->holds_signal || !ptrace_get_mask(task->tid, &thread->mask)) {
        keep_our_memory(task);
        return false;
    }
    thread->holds_signal = true;
    thread->signal = info;
    ptrace_set_mask(task->tid, ASYNCHRONOUS_SIGNALS);
    fast_deliver_held_signal(task);
    return true;
}
