#include "engine/core/callers.h"

bool callers_lead_to(struct task *task, address_t return_address, address_t lowest,
                     address_t highest, struct call_target *target)
{
    const struct abi *abi = task_abi(task);
    return abi->call_leads_to(abi, &task->registers, &task_edits(task)->without_traps,
                              return_address, lowest, highest, target);
}

/* A call through the GOT is seen at its own instruction, and under the name of its own slot. */
static bool is_got_slot(const struct task *task, const struct module *module, address_t address)
{
    size_t count = 0;
    const struct elf_got_slot *slots =
        module_contains(module, address) ? elf_got_slots(module->image, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (slots[i].address + module->bias == address)
            return slots[i].type == task_abi(task)->glob_dat;
    return false;
}

bool callers_use_pointer(struct task *task, const struct probe_site *site, address_t return_address)
{
    struct call_target target;
    return module_contains(site->home, return_address) &&
           callers_lead_to(task, return_address, site->address, site->address, &target) &&
           target.indirect &&
           ((site->unsighted && target.through == site->got_slot) ||
            !is_got_slot(task, site->home, target.through));
}

address_t engines_true_return_address(struct space *space, address_t address)
{
    for (size_t kind = 0; kind < ENGINE_KINDS; kind++) {
        struct engine *engine = space_core(space)->engines[kind];
        if (engine->true_return_address)
            address = engine->true_return_address(engine, space, address);
    }
    return address;
}

bool engines_await_return(struct space *space, const struct call_frame *call)
{
    for (size_t kind = 0; kind < ENGINE_KINDS; kind++) {
        struct engine *engine = space_core(space)->engines[kind];
        if (engine->awaits_return && engine->awaits_return(engine, space, call))
            return true;
    }
    return false;
}
