#include "engine/breakpoint/returns.h"

#include "process/borrow.h"
#include "process/loan.h"

static bool is_watched(const struct task *task, address_t address)
{
    for (size_t i = 0; i < WATCHES; i++)
        if (task->watches[i] == address)
            return true;
    return false;
}

static bool watch_in_hardware(struct task *task, address_t address)
{
    if (is_watched(task, address))
        return true;
    address_t *watch = &task->watches[task->watches_set++ % WATCHES];
    *watch = address;
    if (registers_watch(task->tid, task->watches))
        return true;
    *watch = 0;
    return false;
}

static bool has_unwind_table(const struct module *module, address_t address)
{
    struct elf_range range;
    return elf_image_unwind_range(module->image, address - module->bias, &range);
}

bool returns_watch(struct task *task, struct frame *frame, bool *in_go)
{
    struct edits *edits = task_edits(task);
    address_t address = frame->return_address;
    struct edit *edit = edit_at(edits, address);
    if (UNLIKELY(!edit || !edit->follows_call)) {
        const struct abi *abi = task_abi(task);
        enum return_address_kind kind =
            abi->classify_return_address(abi, &edits->original, address);
        const struct module *module = space_module_at(&task_space(task)->base, address);
        if (kind == RETURN_ADDRESS_INVALID || (module && !module_code(module, address, 1).size))
            return false;
        /* Code outside every module may be moved or overwritten, and a trap with it. An unwinder
         * that has no table for a signal trampoline knows it by its bytes. */
        if (!module || (kind == RETURN_ADDRESS_SIGRETURN && !has_unwind_table(module, address)))
            return watch_in_hardware(task, address);
    }
    if (!edit || !(edit->roles & ROLE_RETURN)) {
        edit = edits_want_trap(edits, address);
        edit->roles |= ROLE_RETURN;
        edits_plant(edits);
    }
    edit->follows_call = true;
    *in_go = edit->in_go;
    frame->has_trap = edit->trap == TRAP_ARMED;
    edit->open_calls += frame->has_trap;
    return frame->has_trap || watch_in_hardware(task, address);
}

void returns_unwatch(struct frames *frames, const struct frame *frame)
{
    struct breakpoint_space *space = CONTAINER_OF(frames, struct breakpoint_space, frames);
    struct edits *edits = space_edits(space->space);
    struct edit *edit = frame->has_trap ? edit_at(edits, frame->return_address) : NULL;
    if (!edit || --edit->open_calls || edit == space->hit)
        return;
    if (!edits_find_trap_at(edits, edit->address)) /* the program has written over it */
        edit->trap = TRAP_LIFTED;
    returns_lift_if_spent(edits, edit);
}

/* This costs a write at each call and return, but the program may check or change its code. */
void returns_lift_if_spent(struct edits *edits, struct edit *edit)
{
    if (edit->roles & ROLE_RETURN && !edit->open_calls)
        edits_drop_roles(edits, edit, ROLE_RETURN);
}

void returns_forget_module(struct breakpoint_space *space, const struct module *module)
{
    for (struct frame *frame = space->frames.oldest; frame; frame = frame->newer)
        frame->has_trap &= !module_contains(module, frame->return_address);
}

bool returns_is_hardware_hit(const struct task *task)
{
    siginfo_t info;
    return task->stop.signal == SIGTRAP && is_watched(task, registers_pc(&task->registers)) &&
           ptrace_get_signal(task->tid, &info) && info.si_code == TRAP_HWBKPT;
}

/* Runs the instruction with its hardware breakpoint off, and leaves that on for outer calls that
 * return to the same place. Returns the signal that has come instead, or 0. */
static int step_past_watch(struct task *task)
{
    address_t pc = registers_pc(&task->registers), others[WATCHES];
    for (size_t i = 0; i < WATCHES; i++)
        others[i] = task->watches[i] == pc ? 0 : task->watches[i];
    registers_watch(task->tid, others);

    uint64_t mask;
    siginfo_t info = {0};
    if (!space_has_syscall_at(task_space(task), pc) && ptrace_get_mask(task->tid, &mask)) {
        ptrace_set_mask(task->tid, mask | ASYNCHRONOUS_SIGNALS);
        loan_step(task, &info);
        ptrace_set_mask(task->tid, mask);
    }
    if (info.si_signo == SIGTRAP && info.si_code == TRAP_TRACE) {
        registers_watch(task->tid, task->watches);
        return 0;
    }
    memcpy(task->watches, others, sizeof others);
    return info.si_signo;
}

enum verdict returns_pass_hardware(struct task *task)
{
    task->stop.signal = registers_pass_watch(task->tid) ? 0 : step_past_watch(task);
    return task->stop.signal && !task_is_dying(task) ? VERDICT_OTHER_SIGNAL : VERDICT_RESUME;
}
