#include "code/vanished.h"

#include "code/jumps.h"

/* Reads the whole of what the edit has changed, or returns 0. */
static size_t read_changed(struct edits *edits, const struct edit *edit, bool is_sure,
                           uint8_t bytes[PATCH_MAX])
{
    struct remote_memory *memory = edits_memory(edits);
    size_t size = edit->trap == TRAP_ARMED ? edits->space->base.abi->trap_size
                  : edit->jump             ? edit->jump->size
                                           : 0;
    size_t count = is_sure ? remote_memory_peek(memory, edit->address, bytes, size)
                           : memory->reader.read(&memory->reader, edit->address, bytes, size);
    return count == size ? size : 0;
}

/* The cache is quicker, but it reads through a thread, which may just have executed a program. */
static bool is_missing(struct edits *edits, const struct edit *edit, bool is_sure)
{
    uint8_t bytes[PATCH_MAX];
    size_t size = read_changed(edits, edit, is_sure, bytes);
    const uint8_t *ours = edit->trap == TRAP_ARMED ? edits->space->base.abi->trap
                          : edit->jump             ? edit->jump->current
                                                   : bytes;
    return memcmp(bytes, ours, size) != 0;
}

/* Returns false if the code is not what it was. */
static bool put_back(struct edits *edits, struct edit *edit)
{
    const struct abi *abi = edits->space->base.abi;
    const struct module *module = space_module_at(&edits->space->base, edit->address);
    struct code before = module_code(module, edit->address, EDIT_CONTEXT);
    uint8_t now[EDIT_CONTEXT];
    size_t size = remote_memory_peek(edits_memory(edits), edit->address, now, before.size);
    edit->trap = TRAP_LIFTED;
    if (!size || !abi_is_same_code(abi, before.bytes, now, size)) {
        edit->refused = true;
        return false;
    }
    edits_want_trap(edits, edit->address);
    if (edit->jump)
        jumps_withdraw(edits, edit);
    return edits_plant(edits) == 0;
}

struct vanished vanished_search(struct edits *edits, size_t count)
{
    struct vanished found = {0};
    const struct map *table = &edits->by_address;
    for (size_t left = table->capacity; left && count; left--) {
        struct edit *edit = table->entries[edits->searched++ % table->capacity].value;
        if (!edit || edit->refused || (edit->trap != TRAP_ARMED && !edit->jump))
            continue;
        count--;
        if (!is_missing(edits, edit, false) || !is_missing(edits, edit, true) ||
            !space_module_at(&edits->space->base, edit->address))
            continue;
        found.address = found.is_lost ? found.address : edit->address;
        found.is_lost |= !put_back(edits, edit);
        count = SIZE_MAX; /* one seldom goes alone */
    }
    return found;
}
