#include "engine/breakpoint/nonlocal_exits.h"

#include "base/clock.h"
#include "engine/core/callers.h"
#include "module/loader.h"

enum { MAX_JUMP = 256 << 20, MAX_EXITS_PER_SECOND = 1000 };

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

/* Calls further down than FRAMES_SAME_STACK may be another fiber's, and so may yet return. */
static void leave(struct task *task, struct frames *frames, address_t from, address_t to)
{
    struct core *core = task_core(task);
    bool is_plausible = from <= to && to - from <= MAX_JUMP;
    if (is_plausible && task_is_shown(task) && !core->config->classic) {
        ENGINES_TELL(core, calls_left, task, to);
        recorder_add(&core->recorder,
                     &(struct record){.kind = RECORD_LEFT,
                                      .thread = (uint32_t)task->tid,
                                      .frame = to,
                                      .address = to - from <= FRAMES_SAME_STACK ? from : to},
                     NULL, 0);
    }
    frames_abandon(frames, task->tid, from, to);
}

static void abandon_frames(struct task *task, struct frames *frames, unsigned roles)
{
    const struct abi *abi = task_abi(task);
    struct memory_reader *memory = &task_memory(task)->reader;
    if (roles & ROLE_CATCH) {
        /* The call that begins the catch may be traced, and then has the catcher's frame. */
        struct call_frame call = abi->frame_at_entry(abi, &task->registers, memory);
        bool is_traced = engines_await_return(task_space(task), &call) ||
                         engines_true_return_address(task_space(task), call.return_address) !=
                             call.return_address;
        address_t stack = call.stack - is_traced;
        leave(task, frames, stack - FRAMES_SAME_STACK, stack);
        return;
    }
    address_t stacks[2];
    abi->longjmp_stacks(task->tid, &task->registers, memory, stacks);
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        leave(task, frames, registers_stack(&task->registers), stacks[i]);
}

/* Patched calls need these traps only for their times, which are not worth slowing the program. */
static bool is_worth_keeping(struct core *core, struct breakpoint_space *space)
{
    if (!core->config->times_left_calls)
        return false;
    uint64_t now = clock_now_ns();
    if (now - space->exits_since_ns > NS_PER_SECOND) {
        space->exits_since_ns = now;
        space->exit_count = 0;
    }
    if (++space->exit_count <= MAX_EXITS_PER_SECOND)
        return true;
    if (core_first_notice(core, NOTICE_EXITS))
        report(core->reporter,
               "exceptions or longjmps are too frequent to watch, so a call that one leaves may "
               "lack its time; --engine=breakpoints watches them all");
    return false;
}

void nonlocal_exits_hit(struct task *task, struct edit *edit)
{
    struct breakpoint_space *space = task_breakpoint_space(task);
    bool is_needed = space->frames.count ||
                     (!task_edits(task)->jumps && task_core(task)->config->engine != CHOOSE_FAST);
    abandon_frames(task, &space->frames, edit->roles);
    if (!is_needed && !is_worth_keeping(task_core(task), space)) {
        edits_drop_roles(task_edits(task), edit, ROLE_LONGJMP | ROLE_CATCH);
        space->sees_nonlocal_exits = false;
    }
}
