/* The table, and its traps. */
#include "code/edits.h"

#include "code/journal.h"
#include "code/jumps.h"

static void hide_traps(const struct edits *edits, address_t from, uint8_t *bytes, size_t size)
{
    const struct abi *abi = edits->space->base.abi;
    for (size_t at = 0; at + abi->trap_size <= size; at++) {
        const struct edit *edit = abi_is_trap(abi, bytes + at) ? edit_at(edits, from + at) : NULL;
        if (edit && edit->trap == TRAP_ARMED)
            memcpy(bytes + at, edit->original, abi->trap_size);
    }
}

static size_t read_without_traps(struct memory_reader *reader, address_t from, void *to,
                                 size_t size)
{
    struct edits *edits = CONTAINER_OF(reader, struct edits, without_traps);
    struct remote_memory *memory = edits_memory(edits);
    size_t count = memory->reader.read(&memory->reader, from, to, size);
    if (count < size) /* code may be mapped for execution only */
        count = remote_memory_peek(memory, from, to, size);
    hide_traps(edits, from, to, count);
    return count;
}

static size_t read_original(struct memory_reader *reader, address_t from, void *to, size_t size)
{
    struct edits *edits = CONTAINER_OF(reader, struct edits, original);
    return edits_read_original(edits, from, to, size) ? size : 0;
}

void edits_init(struct edits *edits, struct space *space)
{
    *edits = (struct edits){
        .without_traps = {read_without_traps}, .original = {read_original}, .space = space};
}

void edit_free(struct edit *edit)
{
    journal_remove_trap(edit->journal_entry);
    if (edit->jump)
        VECTOR_FREE(&edit->jump->sites);
    free(edit->jump);
    VECTOR_FREE(&edit->sites);
    free(edit);
}

void edits_free(struct edits *edits)
{
    MAP_EACH (entry, &edits->by_address)
        edit_free(entry->value);
    map_free(&edits->by_address);
    journal_remove_space(edits->journal_space);
    VECTOR_FREE(&edits->wanted);
    VECTOR_FREE(&edits->semaphores);
    scratch_free(&edits->scratch);
    map_free(&edits->replays);
}

bool edits_find_trap_at(const struct edits *edits, address_t address)
{
    const struct abi *abi = edits->space->base.abi;
    uint8_t bytes[sizeof abi->trap];
    return remote_memory_peek(edits_memory(edits), address, bytes, abi->trap_size) ==
               abi->trap_size &&
           abi_is_trap(abi, bytes);
}

struct edit *edits_want_trap(struct edits *edits, address_t address)
{
    struct edit *edit = edit_at(edits, address);
    if (!edit) {
        const struct module *module = space_module_at(&edits->space->base, address);
        edit = NEW(struct edit);
        edit->address = address;
        edit->in_go = module && module->info->has_go;
        map_put(&edits->by_address, address, edit);
    }
    if (edit->trap == TRAP_LIFTED && !edit->refused) {
        edit->trap = TRAP_WANTED;
        VECTOR_PUSH(&edits->wanted, edit);
    }
    return edit;
}

bool edit_add_site(struct edit *edit, const struct probe_site *site)
{
    site_list *sites = &edit->sites;
    if (sites_contain(sites, site))
        return false;
    if (!sites->items) { /* most have one site only */
        sites->items = NEW(struct probe_site);
        sites->capacity = 1;
    }
    VECTOR_PUSH(sites, *site);
    size_t at = sites->count - 1;
    for (; at > 0 && sites->items[at - 1].kind > site->kind; at--)
        sites->items[at] = sites->items[at - 1];
    sites->items[at] = *site;
    return true;
}

static int by_address(const void *a, const void *b)
{
    address_t left = (*(struct edit *const *)a)->address;
    address_t right = (*(struct edit *const *)b)->address;
    return (left > right) - (left < right);
}

bool abi_is_same_code(const struct abi *abi, const uint8_t *original, const uint8_t *found,
                      size_t size)
{
    for (size_t at = 0; at + abi->trap_size <= size; at += abi->trap_size)
        if (!abi_is_trap(abi, found + at) && memcmp(found + at, original + at, abi->trap_size) != 0)
            return false;
    return true;
}

/* The program may have written other code here since the trap was last planted. */
static void learn_original(struct edit *edit, const uint8_t *code, size_t size)
{
    if (size == edit->original_size && !memcmp(edit->original, code, size))
        return;
    edit->original_size = (uint8_t)size;
    memcpy(edit->original, code, size);
    edit->length = LENGTH_UNKNOWN;
    edit->resume_at = edit->resume_through = 0;
}

/* `clean` is `bytes` without our traps. */
static bool arm_in(const struct abi *abi, struct edit *edit, uint8_t *bytes, const uint8_t *clean,
                   size_t available, bool again)
{
    if (available < abi->trap_size)
        return false;
    if (again) {
        if (!abi_is_trap(abi, bytes) &&
            !abi_is_same_code(abi, edit->original, bytes, MIN(available, edit->original_size)))
            return false;
    } else {
        if (abi_is_trap(abi, clean)) /* the program's own, or another tool's */
            return false;
        learn_original(edit, clean, MIN(available, EDIT_CONTEXT));
    }
    memcpy(bytes, abi->trap, abi->trap_size);
    return true;
}

void edits_note_original(struct edits *edits, struct edit *edit)
{
    if (!edits->journal_space)
        edits->journal_space = journal_add_space(edits_memory(edits)->fd, edits->space->base.abi);
    journal_note_trap(&edit->journal_entry, edits->journal_space, edit->address, edit->original);
}

/* The bytes between the traps are written back as they were, which no thread can notice. */
static size_t plant_in_page(struct edits *edits, struct edit **group, size_t count, bool again)
{
    const struct abi *abi = edits->space->base.abi;
    struct remote_memory *memory = edits_memory(edits);
    uint8_t bytes[MEMORY_BLOCK + EDIT_CONTEXT], before[sizeof bytes], clean[sizeof bytes];
    address_t start = group[0]->address;
    size_t span = group[count - 1]->address - start;
    size_t size = remote_memory_peek(memory, start, bytes, span + EDIT_CONTEXT);
    memcpy(before, bytes, size);
    memcpy(clean, bytes, size);
    hide_traps(edits, start, clean, size);

    size_t failed = 0;
    for (size_t i = 0; i < count; i++) {
        size_t at = MIN(group[i]->address - start, size);
        bool armed = arm_in(abi, group[i], bytes + at, clean + at, size - at, again);
        group[i]->trap = armed ? TRAP_ARMED : TRAP_LIFTED;
        failed += !armed;
        if (armed)
            edits_note_original(edits, group[i]);
    }
    size = MIN(size, span + abi->trap_size);
    if (!memcmp(before, bytes, size) || remote_memory_write(memory, start, bytes, size))
        return failed;
    for (size_t i = 0; i < count; i++)
        group[i]->trap = TRAP_LIFTED;
    return count;
}

static size_t plant(struct edits *edits, bool again)
{
    struct edit **wanted = edits->wanted.items;
    size_t count = edits->wanted.count, failed = 0;
    if (count > 1)
        qsort(wanted, count, sizeof *wanted, by_address);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               wanted[end]->address / MEMORY_BLOCK == wanted[first]->address / MEMORY_BLOCK)
            end++;
        failed += plant_in_page(edits, wanted + first, end - first, again);
    }
    edits->wanted.count = 0;
    return failed;
}

size_t edits_plant(struct edits *edits)
{
    return plant(edits, false);
}

size_t edits_plant_again(struct edits *edits)
{
    return plant(edits, true);
}

void edits_lift(struct edits *edits, struct edit *edit)
{
    if (edit->trap == TRAP_ARMED &&
        remote_memory_write(edits_memory(edits), edit->address, edit->original,
                            edits->space->base.abi->trap_size))
        edit->trap = TRAP_LIFTED;
}

void edits_drop_roles(struct edits *edits, struct edit *edit, unsigned roles)
{
    edit->roles &= ~roles;
    if (!edit->roles && !edit->sites.count)
        edits_lift(edits, edit);
}

bool semaphore_change(struct remote_memory *memory, address_t address, int change)
{
    uint16_t count;
    if (remote_memory_peek(memory, address, &count, sizeof count) != sizeof count)
        return false;
    if (change < 0 && count == 0)
        return true;
    count += change;
    return remote_memory_write(memory, address, &count, sizeof count);
}
