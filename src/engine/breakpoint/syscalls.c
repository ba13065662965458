#include "engine/breakpoint/syscalls.h"

#include "engine/breakpoint/rights.h"

bool trap_uses_seccomp(const struct trace_config *config)
{
    return config->command && config->follow && config->syscalls.count && !config->no_seccomp;
}

bool syscalls_wanted(const struct engine *engine, const struct task *task)
{
    const struct trace_config *config = engine->config;
    if (task->syscall || task->restart.since_ns || rights_need_watching(engine, task))
        return true;
    return (config->all_syscalls || config->syscalls.count) && !task->process->filtered &&
           task_is_shown(task);
}

static bool is_ours(struct engine *engine, const struct task *task)
{
    struct accelerator *accelerator = engine->accelerator;
    return accelerator && accelerator->is_busy(accelerator, task);
}

static void record(struct engine *engine, struct task *task, const struct syscall_stop *stop)
{
    struct stopped_thread thread = task_view(task);
    struct capture_registers values = {.words = {(uint64_t)stop->call.result}};
    bool unwinds = !stop->is_exit && engine->config->backtrace_depth;
    if (!unwinds || !registers_get(task->tid, &task->registers))
        thread.registers = NULL;
    if (!stop->is_exit) {
        memcpy(values.words, stop->call.arguments, sizeof stop->call.arguments);
        recorder_define(&engine->recorder, task->syscall, stop->abi, thread.space, NULL);
        recorder_variables(&engine->recorder, &thread);
        recorder_origin(&engine->recorder, &thread, &(struct call_frame){stop->pc, stop->stack},
                        false);
    }
    struct record header = {.kind = stop->is_exit ? RECORD_RETURN : RECORD_CALL,
                            .thread = (uint32_t)task->tid,
                            .probe = task->syscall->id,
                            .frame = stop->stack,
                            .address = stop->pc};
    recorder_capture(&engine->recorder, &thread, &header,
                     &(struct capture_request){task->syscall, &values, &task->syscall_kept, 0});
}

void syscalls_handle(struct engine *engine, struct task *task)
{
    struct syscall_stop stop;
    if (!ptrace_get_syscall(task->tid, &stop))
        return;
    if (stop.is_exit) {
        if (task->owes_pause) /* any stop uses up an interrupt, but only a pause restarts a call */
            ptrace_interrupt(task->tid);
        restart_at_exit(&task->restart, stop.call.result);
        if (task->syscall)
            record(engine, task, &stop);
        task->syscall = NULL;
    } else if (!task->syscall && stop.abi && task_is_shown(task) && !is_ours(engine, task)) {
        /* A filtered call that is being restarted stops twice at its entry. */
        task->syscall = registry_syscall(engine->registry, stop.abi, stop.call.number);
        if (task->syscall)
            record(engine, task, &stop);
    }
}
