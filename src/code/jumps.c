#include "code/jumps.h"

#include "sysdeps/pun.h"

/* Changes the code at an edit. An armed trap stays over it, unless it is to be `lifted`. */
static bool write_code(struct edits *edits, struct edit *edit, const uint8_t *bytes, size_t size,
                       bool lifted)
{
    size_t spared = edit->trap == TRAP_ARMED && !lifted ? edits->space->base.abi->trap_size : 0;
    if (size > spared && !remote_memory_write(edits_memory(edits), edit->address + spared,
                                              bytes + spared, size - spared))
        return false;
    if (spared) {
        memcpy(edit->original, bytes, MIN(size, edit->original_size));
        edits_note_original(edits, edit);
    }
    edit->length = LENGTH_UNKNOWN;
    edit->resume_at = edit->resume_through = 0;
    if (lifted)
        edit->trap = TRAP_LIFTED;
    return true;
}

bool jumps_install(struct edits *edits, struct edit *edit, const struct jump *wanted)
{
    if (!write_code(edits, edit, wanted->current, wanted->size, !edit->roles))
        return false;
    if (!edit->jump) {
        edit->jump = alloc_copy(wanted, sizeof *wanted);
        edit->pun_starts =
            (uint8_t)pun_for(&(struct code){wanted->original, wanted->size, edit->address}).starts;
        edits->jumps++;
    }
    struct jump *jump = edit->jump;
    jump->destination = wanted->destination;
    memcpy(jump->current, wanted->current, wanted->size);
    VECTOR_EACH (site, &edit->sites)
        VECTOR_PUSH(&jump->sites, *site);
    edit->sites.count = 0;
    return true;
}

bool jump_is_in_place(const struct jump *jump, address_t address, struct memory_reader *memory)
{
    uint8_t bytes[PATCH_MAX];
    return memory_read_all(memory, address, bytes, jump->size) &&
           !memcmp(bytes, jump->current, jump->size);
}

static bool undo(struct edits *edits, struct edit *edit)
{
    const struct jump *jump = edit->jump;
    return !jump_is_in_place(jump, edit->address, &edits->without_traps) ||
           write_code(edits, edit, jump->original, jump->size, false);
}

/* The trap goes in first, so that no call is missed, and no thread runs half a jump. */
void jumps_withdraw(struct edits *edits, struct edit *edit)
{
    struct jump *jump = edit->jump;
    edits_want_trap(edits, edit->address);
    if (edits_plant(edits) > 0 || !undo(edits, edit)) {
        edits_drop_roles(edits, edit, 0);
        return;
    }
    VECTOR_EACH (site, &jump->sites)
        edit_add_site(edit, site);
    VECTOR_FREE(&jump->sites);
    free(jump);
    edit->jump = NULL;
    edits->jumps--;
}

bool jumps_undo(struct edits *edits)
{
    bool undone = true;
    MAP_EACH (entry, &edits->by_address)
        if (((const struct edit *)entry->value)->jump)
            undone &= undo(edits, entry->value);
    return undone;
}

struct edit *jumps_around(const struct edits *edits, address_t address)
{
    for (size_t offset = 1; edits->jumps && offset < PATCH_MAX; offset++) {
        struct edit *edit = edit_at(edits, address - offset);
        if (edit && edit->jump && offset < edit->jump->size)
            return edit;
    }
    return NULL;
}

struct edit *jumps_pun_at(const struct edits *edits, address_t pc)
{
    for (unsigned offset = 1; offset < 8 * sizeof(uint8_t); offset++) {
        struct edit *edit = edit_at(edits, pc - offset);
        if (edit && edit->pun_starts >> offset & 1)
            return edit;
    }
    return NULL;
}

bool jumps_excuse_sigill(struct edits *edits, pid_t tid, address_t pc)
{
    struct edit *edit = jumps_pun_at(edits, pc);
    if (!edit || (edit->jump && jump_is_in_place(edit->jump, edit->address, &edits->without_traps)))
        return false;
    edit->last_retrier = edit->last_retrier == tid ? 0 : tid;
    return edit->last_retrier;
}

bool edits_read_original(struct edits *edits, address_t from, uint8_t *bytes, size_t size)
{
    if (!memory_read_all(&edits->without_traps, from, bytes, size))
        return false;
    for (address_t at = from - PATCH_MAX; edits->jumps && at != from + size; at++) {
        const struct edit *edit = edit_at(edits, at);
        for (size_t i = 0; edit && edit->jump && i < edit->jump->size; i++)
            if (at + i - from < size)
                bytes[at + i - from] = edit->jump->original[i];
    }
    return true;
}
