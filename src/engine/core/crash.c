#include "engine/core/crash.h"

#include "engine/core/callers.h"
#include "process/signals.h"
#include "sysdeps/sleeper.h"

#define BIT(signal) (UINT64_C(1) << ((signal)-1))

/* Whose default action is not to end the process. */
static const uint64_t harmless = BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH) |
                                 BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU);

/* The first process of a PID namespace ignores what is sent to it. A timer may fire too often to
 * ask each time. */
static bool is_fatal(struct task *task, const siginfo_t *info)
{
    struct traced_task *traced = traced_task(task);
    uint64_t signal = BIT(info->si_signo);
    bool is_timer =
        !signal_is_fault(info) && (info->si_code == SI_TIMER || info->si_code == SI_KERNEL);
    struct proc_status status;
    if (harmless & signal || (is_timer && traced->survived_signals & signal) ||
        !proc_read_status(task->tid, &status))
        return false;
    traced->survived_signals = status.caught | status.ignored;
    return !(traced->survived_signals & signal) &&
           (signal_is_fault(info) || !thread_find(task->process->pid, 1));
}

/* Runtimes catch a fault, print a report, and raise it again or abort. */
static bool follows_fault(const struct task *task, const siginfo_t *info)
{
    int fault = (int)traced_task(task)->last_fault.signal;
    uint64_t blocked;
    return fault && info->si_code <= 0 && thread_find(task->process->pid, info->si_pid) &&
           (info->si_signo == fault ||
            (ptrace_get_mask(task->tid, &blocked) && blocked & BIT(fault)));
}

static void add_stack(struct task *task, const siginfo_t *info, bool has_fault)
{
    struct recorder *recorder = &task_core(task)->recorder;
    struct stopped_thread thread = task_view(task);
    const struct abi *abi = task_abi(task);
    struct call_frame here = {registers_pc(&task->registers), registers_stack(&task->registers)};
    if (!abi || !recorder->config->shown_depth)
        return;

    /* A call through a bad pointer has left only its return address. */
    bool is_call = info->si_signo == SIGSEGV && signal_is_fault(info) &&
                   (address_t)info->si_addr == here.return_address;
    if (is_call) {
        here = abi->frame_at_entry(abi, &task->registers, &task_memory(task)->reader);
        here.return_address = engines_true_return_address(task_space(task), here.return_address);
    } else if (has_fault) {
        recorder_locate_instruction(recorder, &thread, traced_task(task)->last_fault_pc);
    }
    recorder_origin(recorder, &thread, &here, is_call);
}

void crash_record_signal(struct task *task, int signal)
{
    struct traced_task *traced = traced_task(task);
    struct record_crash crash = {0};
    siginfo_t info;
    bool is_known = ptrace_get_signal(task->tid, &info) && info.si_signo == signal;
    bool kills = is_known && is_fatal(task, &info);
    bool is_fault = is_known && signal_is_fault(&info);
    if (is_fault) {
        traced->last_fault =
            (struct record_fault){(uint32_t)signal, info.si_code, (address_t)info.si_addr};
        traced->last_fault_pc = registers_pc(&task->registers);
    }
    if (kills && (is_fault || follows_fault(task, &info)))
        crash.fault = traced->last_fault;
    if (kills) {
        crash.code = info.si_code;
        if (info.si_code == SI_USER || info.si_code == SI_TKILL || info.si_code == SI_QUEUE)
            crash.sender = (uint32_t)info.si_pid;
        add_stack(task, &info, crash.fault.signal);
    }
    recorder_add(&task_core(task)->recorder,
                 &(struct record){.kind = RECORD_SIGNAL,
                                  .thread = (uint32_t)task->tid,
                                  .code = (uint16_t)signal,
                                  .address = registers_pc(&task->registers)},
                 &crash, kills ? sizeof crash : 0);
}
