#include "code/copies.h"

#include "code/jumps.h"

enum { COMPARED = 256, MIN_LIKENESS = 6 };

/* How much of `found` is the module's code at the edit, apart from traps. Traps are also padding,
 * so they count for nothing. */
static size_t likeness(const struct address_space *space, const struct edit *edit,
                       const uint8_t *found, size_t size)
{
    const struct abi *abi = space->abi;
    const struct module *module = space_module_at(space, edit->address);
    if (!module || !edit->original_size || size < abi->trap_size || !abi_is_trap(abi, found))
        return 0;
    struct code code = module_code(module, edit->address, size);
    size_t same = 0, step = abi->trap_size;
    for (size_t at = step; at + step <= code.size; at += step) {
        if (abi_is_trap(abi, found + at))
            continue;
        if (memcmp(found + at, code.bytes + at, step) != 0)
            break;
        same += step;
    }
    return same < MIN_LIKENESS ? 0 : same;
}

/* NULL also if two that are as much alike had different instructions. */
static const struct edit *find_original(struct edits *edits, address_t trap)
{
    const struct address_space *space = &edits->space->base;
    uint8_t found[COMPARED];
    size_t size = remote_memory_peek(edits_memory(edits), trap, found, sizeof found), best = 0;
    const struct edit *original = NULL;
    MAP_EACH (entry, &edits->by_address) {
        const struct edit *edit = entry->value;
        size_t same = likeness(space, edit, found, size);
        if (same > best)
            original = edit;
        else if (same == best && original &&
                 memcmp(original->original, edit->original, space->abi->trap_size) != 0)
            original = NULL;
        best = MAX(best, same);
    }
    return original;
}

static void fix_up_trap(struct edits *edits, const struct edit *original, address_t address)
{
    uint8_t found[COMPARED];
    const struct address_space *space = &edits->space->base;
    struct remote_memory *memory = edits_memory(edits);
    if (edit_at(edits, address) || space_module_at(space, address) ||
        !likeness(space, original, found,
                  remote_memory_peek(memory, address, found, sizeof found)) ||
        !remote_memory_write(memory, address, original->original, space->abi->trap_size))
        return;
    struct edit *copy = NEW(struct edit);
    *copy = (struct edit){
        .address = address, .refused = true, .original_size = original->original_size};
    memcpy(copy->original, original->original, sizeof copy->original);
    map_put(&edits->by_address, address, copy);
}

const struct module *copies_fix_up_traps(struct edits *edits, address_t trap)
{
    const struct address_space *space = &edits->space->base;
    const struct edit *original = space_module_at(space, trap) ? NULL : find_original(edits, trap);
    if (!original)
        return NULL;
    const struct module *module = space_module_at(space, original->address);
    VECTOR(const struct edit *) in_module = {0};
    MAP_EACH (entry, &edits->by_address)
        if (module_contains(module, entry->key))
            VECTOR_PUSH(&in_module, entry->value);
    VECTOR_EACH (edit, &in_module)
        fix_up_trap(edits, *edit, (*edit)->address + (trap - original->address));
    VECTOR_FREE(&in_module);
    return module;
}

static bool is_copied(struct edits *edits, const struct edit *edit, uint64_t distance)
{
    address_t address = edit->address + distance;
    return edit->jump && !space_module_at(&edits->space->base, address) &&
           jump_is_in_place(edit->jump, address, &edits_memory(edits)->reader);
}

/* A jump is relative, so a copy of it misses its thunk by as much as it has moved. */
const struct module *copies_fix_up_jumps(struct edits *edits, address_t *pc)
{
    const struct edit *original = NULL;
    MAP_EACH (entry, &edits->by_address) {
        const struct edit *edit = entry->value;
        if (!original && edit->jump && is_copied(edits, edit, *pc - edit->jump->destination))
            original = edit;
    }
    if (!original)
        return NULL;
    uint64_t distance = *pc - original->jump->destination;
    MAP_EACH (entry, &edits->by_address) {
        const struct edit *edit = entry->value;
        if (is_copied(edits, edit, distance) &&
            !remote_memory_write(edits_memory(edits), edit->address + distance,
                                 edit->jump->original, edit->jump->size))
            return NULL;
    }
    *pc = original->address + distance;
    return space_module_at(&edits->space->base, original->address);
}
