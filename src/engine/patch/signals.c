#include "engine/patch/signals.h"

#include "code/copies.h"
#include "code/displaced.h"
#include "engine/core/hits.h"
#include "engine/patch/patches.h"
#include "engine/patch/thread_memory.h"
#include "engine/patch/threads.h"
#include "process/loan.h"
#include "process/signals.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_STEPS = 1024 };

static bool is_in_agent(const struct fast_space *space, address_t pc)
{
    const struct module *agent = space_module_at(&space->target->base, space->agent.enter);
    return agent && module_contains(agent, pc);
}

static bool is_in_our_code(const struct task *task)
{
    address_t pc = registers_pc(&task->registers);
    return is_in_agent(task_fast_space(task), pc) ||
           displaced_is_other_scratch(task_edits(task), pc) ||
           displaced_is_superseded(task_edits(task), pc);
}

static bool is_at_trap(const struct task *task)
{
    const struct edit *edit = edit_at(task_edits(task), registers_pc(&task->registers));
    return edit && edit->trap == TRAP_ARMED;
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
    for (int steps = 0;
         steps < MAX_STEPS && is_in_our_code(task) && !threads_is_busy(task) && !is_at_trap(task);
         steps++) {
        siginfo_t info;
        if (!loan_step(task, &info) || !registers_get(task->tid, &task->registers))
            return false;
        if (!signal_is_fault(&info))
            resend(task, &info);
        if (!signal_is_fault(&info) || info.si_signo != SIGTRAP)
            break;
    }
    return true;
}

/* The handler will come back to a thunk, however late, and perhaps to the thread's ring. */
static void keep_our_memory(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    if (!is_in_agent(space, registers_pc(&task->registers)))
        return;
    space->was_interrupted = true;
    VECTOR_EACH (area, &space->edits->scratch.areas)
        scratch_pin(area, space->target);
}

/* No unwinder knows its way out of a thunk. */
static void leave_thunk(struct task *task)
{
    address_t start = patches_rewind(task_fast_space(task), registers_pc(&task->registers));
    if (start)
        task_go_to(task, start);
}

enum verdict signals_deliver_held(struct task *task)
{
    struct fast_thread *thread = traced_task(task)->fast;
    if (task_is_dying(task) || !step_out(task))
        return VERDICT_RESUME;
    if (threads_is_busy(task) ||
        registers_pc(&task->registers) == task_fast_space(task)->agent.stop) {
        if (thread->memory)
            thread->memory->shared->owes_stop = 1;
        return VERDICT_RESUME;
    }
    thread->holds_signal = false;
    ptrace_set_mask(task->tid, thread->mask);
    ptrace_set_signal(task->tid, &thread->signal);
    leave_thunk(task);
    keep_our_memory(task);
    task->stop.signal = thread->signal.si_signo;
    return VERDICT_DELIVER;
}

void signals_resend_held(struct task *task)
{
    struct fast_thread *thread = traced_task(task)->fast;
    if (!thread || !thread->holds_signal)
        return;
    thread->holds_signal = false;
    ptrace_set_mask(task->tid, thread->mask);
    resend(task, &thread->signal);
}

static bool step_over_fault(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    address_t resume =
        payload_fixup(&space->fast->agent, registers_pc(&task->registers) - space->agent.bias);
    if (resume)
        task_go_to(task, resume + space->agent.bias);
    return resume;
}

/* The agent has run out of stack, and a handler of that does not return. */
static void abandon_record(struct task *task)
{
    struct agent_thread *shared = task_thread_memory(task)->shared;
    shared->written = shared->head;
    shared->lost++;
    shared->busy = 0;
    signals_resend_held(task);
}

/* The program has faulted in its own instruction, which a patch had moved. */
static void move_fault_home(struct task *task, siginfo_t *info)
{
    address_t pc = registers_pc(&task->registers), home = patches_withdraw(task, pc);
    if (!home)
        return;
    task_go_to(task, home);
    const struct edit *edit = edit_at(task_edits(task), home);
    if (edit && edit->jump) /* which is about to be a trap */
        displaced_expect_replay(task_edits(task), task, traced_task(task)->replays);
    if ((address_t)info->si_addr == pc) {
        info->si_addr = (void *)home;
        ptrace_set_signal(task->tid, info);
    }
}

static bool return_to_copy(struct task *task, const siginfo_t *info)
{
    address_t pc = registers_pc(&task->registers);
    const struct module *module =
        (address_t)info->si_addr == pc ? copies_fix_up_jumps(task_edits(task), &pc) : NULL;
    if (!module)
        return false;
    hits_report_copy(task, module);
    task_go_to(task, pc);
    return true;
}

static enum verdict intercept_fault(struct task *task, siginfo_t *info)
{
    address_t moved =
        info->si_signo == SIGILL ? patches_redirect(task, registers_pc(&task->registers)) : 0;
    if (moved) {
        task_go_to(task, moved);
        return VERDICT_RESUME;
    }
    if (info->si_signo != SIGTRAP && (step_over_fault(task) || return_to_copy(task, info)))
        return VERDICT_RESUME;
    if (!is_in_agent(task_fast_space(task), registers_pc(&task->registers))) {
        if (is_in_our_code(task))
            move_fault_home(task, info);
    } else if (threads_is_busy(task)) {
        abandon_record(task);
    }
    keep_our_memory(task);
    return VERDICT_DECLINED;
}

enum verdict signals_intercept(struct task *task)
{
    siginfo_t info;
    if (task->stop.signal == SIGSTOP || !ptrace_get_signal(task->tid, &info) ||
        (info.si_signo == SIGTRAP && info.si_code == TRAP_HWBKPT))
        return VERDICT_DECLINED;
    if (signal_is_fault(&info))
        return intercept_fault(task, &info);
    if (!threads_is_busy(task) && !is_in_our_code(task))
        return VERDICT_DECLINED;
    struct fast_thread *thread = task_fast_thread(task);
    if (thread->holds_signal || !ptrace_get_mask(task->tid, &thread->mask)) {
        keep_our_memory(task);
        return VERDICT_DECLINED;
    }
    thread->holds_signal = true;
    thread->signal = info;
    ptrace_set_mask(task->tid, ASYNCHRONOUS_SIGNALS);
    return signals_deliver_held(task);
}
