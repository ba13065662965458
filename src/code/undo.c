#include "code/undo.h"

#include "code/jumps.h"

/* Other code may be where a trap was: while the loader is busy, and once the trap has been lifted.
 * Then the code after it must match too, as far as no jump has been written there. */
static bool is_our_trap(const struct edits *edits, const struct edit *edit, const uint8_t *found,
                        size_t size)
{
    const struct address_space *space = &edits->space->base;
    if (edit->trap == TRAP_ARMED && !space->loader_busy)
        return true;
    size = MIN(size, edit->original_size);
    for (size_t at = 1; edits->jumps && at < size; at++) {
        const struct edit *next = edit_at(edits, edit->address + at);
        if (next && next->jump)
            size = at;
    }
    return abi_is_same_code(space->abi, edit->original, found, size);
}

static bool restore_page(struct edits *edits, struct remote_memory *memory, address_t page)
{
    const struct abi *abi = edits->space->base.abi;
    uint8_t bytes[MEMORY_BLOCK];
    size_t size = remote_memory_peek(memory, page, bytes, sizeof bytes), first = size, end = 0;
    for (size_t at = 0; at < size; at += abi->trap_size) {
        struct edit *edit = abi_is_trap(abi, bytes + at) ? edit_at(edits, page + at) : NULL;
        if (!edit || !edit->original_size)
            continue;
        edit->visit = edits->visit;
        if (!is_our_trap(edits, edit, bytes + at, size - at))
            continue;
        memcpy(bytes + at, edit->original, abi->trap_size);
        first = MIN(first, at);
        end = at + abi->trap_size;
    }
    return first >= end || remote_memory_write(memory, page + first, bytes + first, end - first);
}

/* A copy may still have a trap that has been lifted since the fork. */
static bool may_have_trap(const struct edits *edits, const struct edit *edit,
                          struct remote_memory *memory)
{
    uint8_t bytes[EDIT_CONTEXT];
    const struct abi *abi = edits->space->base.abi;
    return edit->trap == TRAP_ARMED ||
           (memory != edits_memory(edits) &&
            remote_memory_peek(memory, edit->address, bytes, abi->trap_size) == abi->trap_size &&
            abi_is_trap(abi, bytes));
}

static bool restore_traps(struct edits *edits, struct remote_memory *memory)
{
    bool restored = true;
    edits->visit++;
    MAP_EACH (entry, &edits->by_address) {
        const struct edit *edit = entry->value;
        if (edit->visit != edits->visit && may_have_trap(edits, edit, memory))
            restored &= restore_page(edits, memory, align_down(edit->address, MEMORY_BLOCK));
    }
    return restored;
}

static bool lower_semaphores(const struct edits *edits, struct remote_memory *memory)
{
    bool lowered = true;
    VECTOR_EACH (semaphore, &edits->semaphores)
        lowered &= semaphore_change(memory, *semaphore, -1) || edits->space->base.loader_busy;
    return lowered;
}

bool edits_undo(struct edits *edits)
{
    bool undone = restore_traps(edits, edits_memory(edits));
    MAP_EACH (entry, &edits->by_address)
        ((struct edit *)entry->value)->trap = TRAP_LIFTED;
    undone &= lower_semaphores(edits, edits_memory(edits));
    edits->semaphores.count = 0;
    return undone;
}

bool edits_scrub(struct edits *edits, struct remote_memory *copy)
{
    bool scrubbed = restore_traps(edits, copy);
    scrubbed &= lower_semaphores(edits, copy);
    if (edits->agent_switch)
        scrubbed &=
            remote_memory_write(copy, edits->agent_switch, &(uint32_t){0}, sizeof(uint32_t));
    if (!edits->jumps)
        return scrubbed;
    MAP_EACH (entry, &edits->by_address) {
        const struct jump *jump = ((const struct edit *)entry->value)->jump;
        if (jump && jump_is_in_place(jump, entry->key, &copy->reader))
            scrubbed &= remote_memory_write(copy, entry->key, jump->original, jump->size);
    }
    return scrubbed;
}

bool edits_suspend(struct edits *edits)
{
    return restore_traps(edits, edits_memory(edits));
}

void edits_resume(struct edits *edits)
{
    MAP_EACH (entry, &edits->by_address)
        if (((const struct edit *)entry->value)->trap == TRAP_ARMED)
            VECTOR_PUSH(&edits->wanted, entry->value);
    edits_plant_again(edits);
}

static void inherit_trap(struct edits *edits, const struct edit *old)
{
    struct edit *edit = alloc_copy(old, sizeof *old);
    edit->sites = sites_copy(&old->sites);
    edit->jump = NULL;
    edit->visit = edit->journal_entry = 0;
    edit->resume_at = edit->resume_through = 0; /* that code may have been written after the fork */
    map_put(&edits->by_address, edit->address, edit);

    uint8_t bytes[EDIT_CONTEXT];
    if (old->trap == TRAP_ARMED) {
        edit->trap = TRAP_WANTED;
        VECTOR_PUSH(&edits->wanted, edit);
    } else if (old->original_size &&
               memory_read_all(&edits_memory(edits)->reader, edit->address, bytes,
                               old->original_size) &&
               abi_is_trap(edits->space->base.abi, bytes) &&
               is_our_trap(edits, old, bytes, old->original_size)) {
        edit->trap = TRAP_ARMED;
        edits_lift(edits, edit);
    }
}

static void inherit_jump(struct edits *edits, const struct edit *old)
{
    if (!old->jump || !jump_is_in_place(old->jump, old->address, &edits->without_traps))
        return;
    struct jump *jump = alloc_copy(old->jump, sizeof *jump);
    jump->sites = sites_copy(&old->jump->sites);
    edit_at(edits, old->address)->jump = jump;
    edits->jumps++;
}

void edits_inherit(struct edits *edits, const struct edits *parent)
{
    MAP_EACH (entry, &parent->by_address)
        inherit_trap(edits, entry->value);
    edits_plant_again(edits);
    MAP_EACH (entry, &parent->by_address)
        inherit_jump(edits, entry->value);
    scratch_inherit(&edits->scratch, &parent->scratch, &edits->space->base);
    VECTOR_EACH (semaphore, &parent->semaphores)
        VECTOR_PUSH(&edits->semaphores, *semaphore);
    edits->agent_switch = parent->agent_switch;
}
