#include "engine/breakpoint/copies.h"

#include <string.h>

enum { COMPARED = 256, FEWEST_TELLING = 6 };

/* How much of `found` is the module's code at the breakpoint, apart from traps. Traps are also
 * padding, so they count for nothing. */
static size_t likeness(const struct trap_space *space, const struct breakpoint *breakpoint,
                       const uint8_t *found, size_t size)
{
    const struct abi *abi = space->base.abi;
    const struct module *module = space_module_at(&space->base, breakpoint->address);
    if (!module || !breakpoint->original_size || size < abi->trap_size ||
        memcmp(found, abi->trap, abi->trap_size) != 0)
        return 0;
    struct code code = module_code(module, breakpoint->address, size);
    size_t same = 0, step = abi->trap_size;
    for (size_t at = step; at + step <= code.size; at += step) {
        if (!memcmp(found + at, abi->trap, step))
            continue;
        if (memcmp(found + at, code.bytes + at, step) != 0)
            break;
        same += step;
    }
    return same < FEWEST_TELLING ? 0 : same;
}

/* NULL also if two that are as much alike had different instructions. */
static const struct breakpoint *find_original(struct trap_space *space, address_t trap)
{
    uint8_t found[COMPARED];
    size_t size = remote_memory_peek(&space->base.memory, trap, found, sizeof found), best = 0;
    const struct breakpoint *original = NULL;
    MAP_EACH (entry, &space->breakpoints.by_address) {
        const struct breakpoint *breakpoint = entry->value;
        size_t same = likeness(space, breakpoint, found, size);
        if (same > best)
            original = breakpoint;
        else if (same == best && original &&
                 memcmp(original->original, breakpoint->original, space->base.abi->trap_size) != 0)
            original = NULL;
        best = MAX(best, same);
    }
    return original;
}

static void mend(struct trap_space *space, const struct breakpoint *original, address_t address)
{
    uint8_t found[COMPARED];
    struct remote_memory *memory = &space->base.memory;
    if (breakpoint_at(&space->breakpoints, address) || space_module_at(&space->base, address) ||
        !likeness(space, original, found,
                  remote_memory_peek(memory, address, found, sizeof found)) ||
        !remote_memory_write(memory, address, original->original, space->base.abi->trap_size))
        return;
    struct breakpoint *copy = NEW(struct breakpoint);
    *copy = (struct breakpoint){.address = address,
                                .state = BREAKPOINT_LIFTED,
                                .refused = true,
                                .original_size = original->original_size};
    memcpy(copy->original, original->original, sizeof copy->original);
    map_put(&space->breakpoints.by_address, address, copy);
}

void copies_report(struct engine *engine, const struct task *task, const struct module *module)
{
    if (engine_first_notice(engine, NOTICE_COPIED))
        report(engine->reporter,
               "process %d runs a copy of code from %s; calls there are not shown",
               task->process->pid, module->name);
}

bool copies_mend(struct engine *engine, struct task *task, address_t trap)
{
    struct trap_space *space = task_space(task);
    const struct breakpoint *original =
        space_module_at(&space->base, trap) ? NULL : find_original(space, trap);
    if (!original)
        return false;
    const struct module *module = space_module_at(&space->base, original->address);
    VECTOR(const struct breakpoint *) fellows = {0};
    MAP_EACH (entry, &space->breakpoints.by_address)
        if (module_contains(module, entry->key))
            VECTOR_PUSH(&fellows, entry->value);
    VECTOR_EACH (fellow, &fellows)
        mend(space, *fellow, (*fellow)->address + (trap - original->address));
    VECTOR_FREE(&fellows);
    copies_report(engine, task, module);
    return breakpoint_at(&space->breakpoints, trap);
}
