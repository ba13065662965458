#include "engine/core/leak_check.h"

static const char on_request[] = "__lsan_do_recoverable_leak_check";

/* The check at the exit is known by the first name, or in a stripped runtime by its asking the
 * second, which is exported from LLVM 15 and GCC 13 on. */
static const char at_exit[] = "_ZN6__lsan11DoLeakCheckEv", is_off[] = "__lsan_is_turned_off";

static address_t find(const struct module *module, const char *name)
{
    struct elf_symbol symbol;
    return elf_find_symbol(module->image, name, false, &symbol) && symbol.is_function
               ? symbol.address + module->bias
               : 0;
}

/* A runtime that is linked into a program starts from the .preinit_array, and may export nothing.
 */
static bool may_hold_runtime(const struct module *module)
{
    struct elf_symbol symbol;
    return elf_find_export(module->image, on_request, &symbol) ||
           (module->is_main && elf_image_has_section(module->image, ".preinit_array"));
}

void leak_check_watch(struct space *space, const struct module *module)
{
    const char *const names[] = {on_request, at_exit, is_off};
    if (!may_hold_runtime(module) || !find(module, on_request))
        return;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        address_t address = find(module, names[i]);
        if (address)
            edits_want_trap(space_edits(space), address)->roles |= ROLE_LEAK_CHECK;
    }
}

void leak_check_skip(struct task *task)
{
    const struct abi *abi = task_abi(task);
    struct core *core = task_core(task);
    address_t pc = registers_pc(&task->registers);
    const struct module *module = space_module_at(&task_space(task)->base, pc);
    struct call_frame call = abi->frame_at_entry(abi, &task->registers, &task_memory(task)->reader);
    abi->syscall_set_result(&task->registers, module && pc == find(module, is_off));
    registers_move(&task->registers, call.return_address, call.stack);
    registers_set(task->tid, &task->registers);
    if (core_first_notice(core, NOTICE_LEAK_CHECK))
        report(core->reporter, "LeakSanitizer cannot work in a traced program, so its check is "
                               "skipped; look for leaks in a run without ltrace");
}
