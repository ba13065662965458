#include "engine/core/upkeep.h"

#include "code/vanished.h"

enum { EDITS_PER_TICK = 64, EDITS_AT_THE_END = 4096 };

/* A job may have taken the traps out for a while, and the loader may be unmapping them. */
static void search(struct space *space, size_t count)
{
    struct core *core = space_core(space);
    if (space->jobs || space->base.loader_busy || !space->base.abi)
        return;
    memory_cache_clear(core->loop.cache);
    struct vanished found = vanished_search(space_edits(space), count);
    if (!found.address ||
        !core_first_notice(core, found.is_lost ? NOTICE_REWRITTEN : NOTICE_DROPPED))
        return;
    const struct module *module = space_module_at(&space->base, found.address);
    report(core->reporter,
           found.is_lost ? "the program has rewritten its code at %s+%#llx; calls there are missed"
                         : "the program has restored its code at %s+%#llx; calls may have been "
                           "missed until that was noticed",
           module->name, (unsigned long long)(found.address - module->bias));
}

void upkeep_tick(struct core *core)
{
    const struct map *tasks = &core->loop.tasks;
    for (size_t left = tasks->capacity; left; left--) {
        const struct task *task = tasks->entries[core->searched++ % tasks->capacity].value;
        if (task && task_space(task)->tasks == task) {
            search(task_space(task), EDITS_PER_TICK);
            return;
        }
    }
}

bool upkeep_watch_exit(struct space *space)
{
    struct elf_symbol symbol;
    VECTOR_EACH (module, &space->base.modules) {
        if (elf_find_export((*module)->image, "exit", &symbol) && symbol.is_function) {
            edits_want_trap(space_edits(space), symbol.address + (*module)->bias)->roles |=
                ROLE_EXIT;
            return true;
        }
    }
    return false;
}

void upkeep_finish(struct space *space)
{
    search(space, EDITS_AT_THE_END);
}

/* The detach must not wait long for this. */
void upkeep_release(struct core *core)
{
    MAP_EACH (entry, &core->loop.tasks) {
        const struct task *task = entry->value;
        if (task_space(task)->tasks == task)
            search(task_space(task), EDITS_AT_THE_END / core->loop.tasks.count + 1);
    }
}
