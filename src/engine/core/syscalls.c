#include "engine/core/syscalls.h"

#include "engine/core/budget.h"
#include "engine/core/tampering.h"

bool syscalls_are_wanted(const struct task *task)
{
    const struct trace_config *config = task_core(task)->config;
    return traced_task(task)->syscall ||
           ((config->all_syscalls || config->syscalls.count) && !task->process->has_our_filter &&
            task_is_shown(task) && !traced_task(task)->omits_syscalls);
}

static void record(struct task *task, const struct syscall_stop *stop)
{
    struct core *core = task_core(task);
    struct traced_task *traced = traced_task(task);
    struct stopped_thread thread = task_view(task);
    int64_t result = stop->call.result;
    if (stop->is_exit)
        tampering_end_syscall(task, &result);
    struct capture_registers values = {.words = {(uint64_t)result}};
    bool unwinds = !stop->is_exit && core->config->backtrace_depth;
    if (!unwinds || !registers_get(task->tid, &task->registers))
        thread.registers = NULL;
    if (!stop->is_exit) {
        memcpy(values.words, stop->call.arguments, sizeof stop->call.arguments);
        recorder_define(&core->recorder, traced->syscall, stop->abi, thread.space, NULL);
        recorder_variables(&core->recorder, &thread);
        recorder_origin(&core->recorder, &thread, &(struct call_frame){stop->pc, stop->stack},
                        false);
    }
    struct record header = {.kind = stop->is_exit ? RECORD_RETURN : RECORD_CALL,
                            .thread = (uint32_t)task->tid,
                            .probe = traced->syscall->id,
                            .frame = stop->stack,
                            .address = stop->pc};
    if (UNLIKELY(core->config->injections.count) && !stop->is_exit &&
        tampering_judge_syscall(task, traced->syscall, stop))
        header.flags |= RECORD_INJECTED;
    recorder_capture(&core->recorder, &thread, &header,
                     &(struct capture_request){traced->syscall, &values, &traced->syscall_kept, 0});
}

void syscalls_record(struct task *task, const struct syscall_stop *stop)
{
    struct traced_task *traced = traced_task(task);
    if (stop->is_exit) {
        if (traced->syscall)
            record(task, stop);
        traced->syscall = NULL;
        return;
    }
    /* A filtered call that is being restarted stops twice at its entry. */
    if (traced->syscall || !stop->abi || !task_is_shown(task) ||
        (traced->is_busy && *traced->is_busy))
        return;
    if (UNLIKELY(task_core(task)->budget) && !budget_admits_syscall(task))
        return;
    traced->syscall = registry_syscall(task_core(task)->registry, stop->abi, stop->call.number);
    if (traced->syscall)
        record(task, stop);
}
