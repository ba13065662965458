#include "engine/core/hits.h"

#include "base/clock.h"
#include "code/copies.h"
#include "code/displaced.h"
#include "code/jumps.h"
#include "engine/core/crash.h"
#include "engine/core/leak_check.h"
#include "engine/core/modules.h"
#include "engine/core/policy.h"
#include "engine/core/upkeep.h"
#include "process/signals.h"

enum { MAX_MESSAGES = 10 };

static void refuse(struct task *task, struct edit *edit, const char *reason)
{
    struct core *core = task_core(task);
    edits_lift(task_edits(task), edit);
    edit->refused = true;
    if (core->refused++ >= MAX_MESSAGES)
        return;
    const struct module *module = space_module_at(&task_space(task)->base, edit->address);
    const struct probe_site *site = edit->sites.count ? edit->sites.items : NULL;
    report(core->reporter, "%s%s at %s+%#llx will be missed from now on: %s",
           site ? "calls of " : "returns", site ? site->probe->name : "",
           module ? module->name : "",
           (unsigned long long)(edit->address - (module ? module->bias : 0)), reason);
}

void hits_prepare_pass(struct task *task, struct edit *edit)
{
    if (LIKELY(displaced_is_ready(edit)) || edit->trap != TRAP_ARMED)
        return;
    const char *problem = displaced_prepare(task_edits(task), task, edit);
    if (problem && !task_is_dying(task))
        refuse(task, edit, problem);
}

void hits_pass(struct task *task, struct edit *edit)
{
    hits_prepare_pass(task, edit);
    task_go_to(task, displaced_destination(task_edits(task), edit));
}

void hits_report_copy(const struct task *task, const struct module *module)
{
    struct core *core = task_core(task);
    if (core_first_notice(core, NOTICE_COPIED))
        report(core->reporter, "process %d runs a copy of code from %s; calls there are not shown",
               task->process->pid, module->name);
}

static enum verdict hit(struct task *task, struct edit *edit)
{
    struct core *core = task_core(task);
    registers_move(&task->registers, edit->address, registers_stack(&task->registers));
    task->is_rewound = true;
    if (UNLIKELY(edit->length == LENGTH_UNKNOWN))
        displaced_measure(task_edits(task), edit);
    if (UNLIKELY(edit->roles & ROLE_LOADER) && edit->trap == TRAP_ARMED)
        modules_update(task_space(task));
    if (UNLIKELY(edit->roles & ROLE_EXIT) && !task->vforked_from)
        upkeep_finish(task_space(task));
    if (UNLIKELY(edit->roles & ROLE_LEAK_CHECK) && edit->trap == TRAP_ARMED) {
        leak_check_skip(task);
        return VERDICT_RESUME;
    }

    uint64_t since_ns = edit->sites.count && policy_weighs_hits(core) ? clock_now_ns() : 0;
    for (size_t kind = 0; kind < ENGINE_KINDS && edit->trap == TRAP_ARMED; kind++) {
        struct engine *engine = core->engines[kind];
        enum verdict verdict = engine->hit ? engine->hit(engine, task, edit) : VERDICT_DECLINED;
        if (verdict != VERDICT_DECLINED)
            return verdict;
    }
    if (since_ns && edit->sites.count && edit->trap == TRAP_ARMED && task_is_shown(task))
        policy_hit(task, edit, since_ns);
    hits_pass(task, edit);
    traced_task(task)->was_signalled = false;
    ENGINES_TELL(core, idle, task);
    return VERDICT_RESUME;
}

/* Where the trap is that the task may have hit. */
static address_t trap_address(const struct task *task)
{
    return registers_pc(&task->registers) - task_abi(task)->trap_advance;
}

/* Was the trap instruction that the task has run at this edit ours? One that is still there, after
 * we have lifted ours, is the program's. */
static bool was_ours(const struct edits *edits, const struct edit *edit)
{
    return edit && edit->original_size &&
           (edit->trap == TRAP_ARMED || !edits_find_trap_at(edits, edit->address));
}

static enum verdict examine_sigtrap(struct task *task)
{
    struct traced_space *space = traced_space(task_space(task));
    struct edits *edits = &space->edits;
    struct edit *edit = edit_at(edits, trap_address(task));

    /* Only our trap leaves a thread in the middle of an instruction, so most hits need no more. */
    if (LIKELY(edit && edit->trap == TRAP_ARMED && edit->length == LENGTH_LONG &&
               !space->has_own_traps))
        return hit(task, edit);

    siginfo_t info;
    if (!ptrace_get_signal(task->tid, &info)) {
        task_set_state(task, TASK_DYING);
        return VERDICT_RESUME;
    }
    if (info.si_code == TRAP_HWBKPT)
        return VERDICT_DECLINED;
    if (signal_is_from_trap(&info)) {
        const struct module *copied = edit ? NULL : copies_fix_up_traps(edits, trap_address(task));
        if (copied) {
            hits_report_copy(task, copied);
            edit = edit_at(edits, trap_address(task));
        }
        if (was_ours(edits, edit))
            return hit(task, edit);
        if (displaced_is_at_exit(edits, &task->registers)) {
            displaced_leave(edits, &task->registers);
            registers_set(task->tid, &task->registers);
            return VERDICT_RESUME;
        }
    } else if (edit && edit->length == LENGTH_LONG) {
        /* A SIGTRAP that was sent just as the thread hit a trap has swallowed ours. The thread will
         * hit it again after the handler. */
        task_go_to(task, edit->address);
    }
    space->has_own_traps = true;
    return VERDICT_DECLINED;
}

static bool has_met_former_jump(struct task *task)
{
    siginfo_t info;
    return task->stop.signal == SIGILL && ptrace_get_signal(task->tid, &info) &&
           signal_is_fault(&info) &&
           jumps_excuse_sigill(task_edits(task), task->tid, registers_pc(&task->registers));
}

static enum verdict examine(struct task *task)
{
    if (!task_abi(task))
        return VERDICT_DELIVER;
    if (UNLIKELY(has_met_former_jump(task)))
        return VERDICT_RESUME;
    enum verdict verdict = task->stop.signal == SIGTRAP ? examine_sigtrap(task) : VERDICT_DECLINED;
    for (size_t kind = 0; kind < ENGINE_KINDS && verdict == VERDICT_DECLINED; kind++) {
        struct engine *engine = task_core(task)->engines[kind];
        verdict = engine->signal ? engine->signal(engine, task) : VERDICT_DECLINED;
    }
    return verdict;
}

int hits_handle_signal(struct task *task)
{
    enum verdict verdict;
    do {
        verdict = examine(task);
        task->is_rewound = false;
    } while (UNLIKELY(verdict == VERDICT_OTHER_SIGNAL) &&
             registers_get(task->tid, &task->registers));
    if (LIKELY(verdict == VERDICT_RESUME) || task_is_dying(task))
        return 0;

    int signal = task->stop.signal;
    if (task_abi(task))
        displaced_before_signal(task_edits(task), task, signal, traced_task(task)->replays);
    traced_task(task)->was_signalled = true;
    if (task_is_shown(task))
        crash_record_signal(task, signal);
    return signal;
}

/* Puts a thread that has hit a trap back before it, and returns the signal that is left for the
 * program. The code is its own again, so a trap that is still there is the program's. */
static int undo_hit(struct task *task)
{
    struct edits *edits = task_edits(task);
    struct registers *registers = &task->registers;
    address_t at = trap_address(task);
    const struct edit *edit = edit_at(edits, at);
    siginfo_t info;
    if (!ptrace_get_signal(task->tid, &info) || (info.si_code == TRAP_HWBKPT && task->watches_set))
        return 0;
    bool from_trap = signal_is_from_trap(&info);
    if (from_trap && edits_find_trap_at(edits, at) && !displaced_is_at_exit(edits, registers))
        return SIGTRAP;
    if (edit && (from_trap || edit->length == LENGTH_LONG))
        registers_move(registers, at, registers_stack(registers));
    return from_trap ? 0 : SIGTRAP;
}

int hits_fix_up(struct task *task)
{
    int signal = task->stop.signal == SIGTRAP ? undo_hit(task) : task->stop.signal;
    if (has_met_former_jump(task))
        signal = 0;
    struct registers moved = task->registers;
    const struct displaced_insn *insn = displaced_leave(task_edits(task), &moved);
    if (insn && !insn->is_syscall)
        task->registers = moved;
    return signal;
}
