#include "engine/breakpoint/nonlocal_exits.h"

#include "module/loader.h"

static const struct {
    const char *name;
    enum trap_role role;
} functions[] = {
    {"longjmp", ROLE_LONGJMP},         {"_longjmp", ROLE_LONGJMP},
    {"siglongjmp", ROLE_LONGJMP},      {"__longjmp_chk", ROLE_LONGJMP},
    {"__cxa_begin_catch", ROLE_CATCH},
};

void nonlocal_exits_want(struct breakpoint_space *space, const struct module *module)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        struct elf_symbol symbol;
        bool found = module_is_static(module)
                         ? elf_find_symbol(module->image, functions[i].name, false, &symbol)
                         : elf_find_export(module->image, functions[i].name, &symbol);
        if (found && symbol.is_function && !symbol.is_ifunc)
            edits_want_trap(space_edits(space->space), symbol.address + module->bias)->roles |=
                functions[i].role;
    }
}

void nonlocal_exits_watch(struct breakpoint_space *space)
{
    space->sees_nonlocal_exits = true;
    VECTOR_EACH (module, &space->space->base.modules)
        nonlocal_exits_want(space, *module);
    edits_plant(space_edits(space->space));
}

static void abandon_frames(struct task *task, struct frames *frames, unsigned roles)
{
    const struct abi *abi = task_abi(task);
    struct memory_reader *memory = &task_memory(task)->reader;
    if (roles & ROLE_CATCH) {
        /* The call that begins the catch may be traced, and then has the catcher's frame. */
        struct call_frame call = abi->frame_at_entry(abi, &task->registers, memory);
        const struct frame *own = frames_find(frames, call.stack);
        address_t stack = call.stack - (own && own->return_address == call.return_address);
        frames_abandon(frames, task->tid, stack - FRAMES_SAME_STACK, stack);
        return;
    }
    address_t stacks[2];
    abi->longjmp_stacks(task->tid, &task->registers, memory, stacks);
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        frames_abandon(frames, task->tid, registers_stack(&task->registers), stacks[i]);
}

void nonlocal_exits_hit(struct task *task, struct edit *edit)
{
    struct breakpoint_space *space = task_breakpoint_space(task);
    if (space->frames.count) {
        abandon_frames(task, &space->frames, edit->roles);
    } else if (task_edits(task)->jumps) { /* the calls that needed the trap may now be patched */
        edits_drop_roles(task_edits(task), edit, ROLE_LONGJMP | ROLE_CATCH);
        space->sees_nonlocal_exits = false;
    }
}
