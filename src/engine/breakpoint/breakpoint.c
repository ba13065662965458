#include "engine/breakpoint/breakpoint.h"

#include "base/clock.h"

/* Long enough for any thread to get from a fork to its stop. */
static const uint64_t grave_lifetime_ns = 5 * NS_PER_SECOND;

static bool is_trap(const struct abi *abi, const uint8_t *bytes)
{
    return bytes[0] == abi->trap[0] && !memcmp(bytes, abi->trap, abi->trap_size);
}

/* Puts the original code over the armed traps in a copy of memory. */
static void hide_traps(const struct breakpoints *table, address_t from, uint8_t *bytes, size_t size)
{
    const struct abi *abi = table->space->abi;
    for (size_t at = 0; at + abi->trap_size <= size; at++) {
        const struct breakpoint *breakpoint =
            is_trap(abi, bytes + at) ? breakpoint_at(table, from + at) : NULL;
        if (breakpoint && breakpoint->state == BREAKPOINT_ARMED)
            memcpy(bytes + at, breakpoint->original, abi->trap_size);
    }
}

static size_t read_clean(struct memory_reader *reader, address_t from, void *to, size_t size)
{
    struct breakpoints *table = CONTAINER_OF(reader, struct breakpoints, clean);
    struct remote_memory *memory = &table->space->memory;
    size_t count = memory->reader.read(&memory->reader, from, to, size);
    if (count < size) /* code may be mapped for execution only */
        count = remote_memory_peek(memory, from, to, size);
    hide_traps(table, from, to, count);
    return count;
}

void breakpoints_init(struct breakpoints *table, struct address_space *space)
{
    *table = (struct breakpoints){.clean = {read_clean}, .space = space};
}

static void breakpoint_free(struct breakpoint *breakpoint)
{
    VECTOR_FREE(&breakpoint->sites);
    free(breakpoint);
}

void breakpoints_free(struct breakpoints *table)
{
    MAP_EACH (entry, &table->by_address)
        breakpoint_free(entry->value);
    map_free(&table->by_address);
    VECTOR_FREE(&table->wanted);
}

struct breakpoint *breakpoint_want(struct breakpoints *table, address_t address)
{
    struct breakpoint *breakpoint = breakpoint_at(table, address);
    if (!breakpoint) {
        const struct module *module = space_module_at(table->space, address);
        breakpoint = NEW(struct breakpoint);
        breakpoint->address = address;
        breakpoint->state = BREAKPOINT_LIFTED;
        breakpoint->in_go = module && module->info->has_go;
        map_put(&table->by_address, address, breakpoint);
    }
    if (breakpoint->state == BREAKPOINT_LIFTED && !breakpoint->refused) {
        breakpoint->state = BREAKPOINT_WANTED;
        VECTOR_PUSH(&table->wanted, breakpoint);
    }
    return breakpoint;
}

bool breakpoint_add_site(struct breakpoint *breakpoint, const struct probe_site *site)
{
    site_list *sites = &breakpoint->sites;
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
    address_t left = (*(struct breakpoint *const *)a)->address;
    address_t right = (*(struct breakpoint *const *)b)->address;
    return (left > right) - (left < right);
}

/* Is this the code that had a breakpoint, apart from any traps? */
static bool is_same_code(const struct abi *abi, const uint8_t *original, const uint8_t *found,
                         size_t size)
{
    for (size_t at = 0; at + abi->trap_size <= size; at += abi->trap_size)
        if (!is_trap(abi, found + at) && memcmp(found + at, original + at, abi->trap_size) != 0)
            return false;
    return true;
}

/* `inherited` breakpoints know their original code, and may be in place already. */
static bool arm_in(const struct abi *abi, struct breakpoint *breakpoint, uint8_t *bytes,
                   const uint8_t *clean, size_t available, bool inherited)
{
    if (available < abi->trap_size)
        return false;
    if (inherited) {
        if (!is_trap(abi, bytes) && !is_same_code(abi, breakpoint->original, bytes,
                                                  MIN(available, breakpoint->original_size)))
            return false;
    } else {
        if (is_trap(abi, clean)) /* the program's own, or another tool's */
            return false;
        breakpoint->original_size = (uint8_t)MIN(available, BREAKPOINT_CONTEXT);
        memcpy(breakpoint->original, clean, breakpoint->original_size);
    }
    memcpy(bytes, abi->trap, abi->trap_size);
    return true;
}

/* The bytes between the traps are written back as they were, which no thread can notice. */
static size_t plant_in_page(struct breakpoints *table, struct breakpoint **group, size_t count,
                            bool inherited)
{
    const struct abi *abi = table->space->abi;
    struct remote_memory *memory = &table->space->memory;
    uint8_t bytes[MEMORY_BLOCK + BREAKPOINT_CONTEXT], before[sizeof bytes], clean[sizeof bytes];
    address_t start = group[0]->address;
    size_t span = group[count - 1]->address - start;
    size_t size = remote_memory_peek(memory, start, bytes, span + BREAKPOINT_CONTEXT);
    memcpy(before, bytes, size);
    memcpy(clean, bytes, size);
    hide_traps(table, start, clean, size);

    size_t failed = 0;
    for (size_t i = 0; i < count; i++) {
        size_t at = MIN(group[i]->address - start, size);
        bool armed = arm_in(abi, group[i], bytes + at, clean + at, size - at, inherited);
        group[i]->state = armed ? BREAKPOINT_ARMED : BREAKPOINT_LIFTED;
        failed += !armed;
    }
    size = MIN(size, span + abi->trap_size);
    if (!memcmp(before, bytes, size) || remote_memory_write(memory, start, bytes, size))
        return failed;
    for (size_t i = 0; i < count; i++)
        group[i]->state = BREAKPOINT_LIFTED;
    return count;
}

static size_t plant(struct breakpoints *table, bool inherited)
{
    struct breakpoint **wanted = table->wanted.items;
    size_t count = table->wanted.count, failed = 0;
    if (count > 1)
        qsort(wanted, count, sizeof *wanted, by_address);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count &&
               wanted[end]->address / MEMORY_BLOCK == wanted[first]->address / MEMORY_BLOCK)
            end++;
        failed += plant_in_page(table, wanted + first, end - first, inherited);
    }
    table->wanted.count = 0;
    return failed;
}

size_t breakpoints_plant(struct breakpoints *table)
{
    return plant(table, false);
}

void breakpoint_lift(struct breakpoints *table, struct breakpoint *breakpoint)
{
    if (breakpoint->state != BREAKPOINT_ARMED)
        return;
    remote_memory_write(&table->space->memory, breakpoint->address, breakpoint->original,
                        table->space->abi->trap_size);
    breakpoint->state = BREAKPOINT_LIFTED;
}

/* While the loader is busy, or in a copy made at an unknown moment, something else may be mapped
 * where a breakpoint was. Then the code around it must match too. */
static void restore_page(struct breakpoints *table, struct remote_memory *memory, address_t page,
                         bool check_context)
{
    const struct abi *abi = table->space->abi;
    uint8_t bytes[MEMORY_BLOCK];
    size_t size = remote_memory_peek(memory, page, bytes, sizeof bytes), first = size, end = 0;
    for (size_t at = 0; at < size; at += abi->trap_size) {
        struct breakpoint *breakpoint =
            is_trap(abi, bytes + at) ? breakpoint_at(table, page + at) : NULL;
        if (!breakpoint || !breakpoint->original_size)
            continue;
        breakpoint->visit = table->visit;
        if (check_context && !is_same_code(abi, breakpoint->original, bytes + at,
                                           MIN(size - at, breakpoint->original_size)))
            continue;
        memcpy(bytes + at, breakpoint->original, abi->trap_size);
        first = MIN(first, at);
        end = at + abi->trap_size;
    }
    if (first < end)
        remote_memory_write(memory, page + first, bytes + first, end - first);
}

static void restore_all(struct breakpoints *table, struct remote_memory *memory, bool is_copy)
{
    table->visit++;
    MAP_EACH (entry, &table->by_address) {
        const struct breakpoint *breakpoint = entry->value;
        /* A copy may still have one that has been lifted since. */
        if (breakpoint->visit != table->visit && (is_copy || breakpoint->state == BREAKPOINT_ARMED))
            restore_page(table, memory, align_down(breakpoint->address, MEMORY_BLOCK),
                         table->space->loader_busy);
    }
}

void breakpoints_lift_all(struct breakpoints *table)
{
    restore_all(table, &table->space->memory, false);
    MAP_EACH (entry, &table->by_address)
        ((struct breakpoint *)entry->value)->state = BREAKPOINT_LIFTED;
}

void breakpoints_scrub(struct breakpoints *table, struct remote_memory *copy)
{
    restore_all(table, copy, true);
}

void breakpoints_replant(struct breakpoints *table)
{
    MAP_EACH (entry, &table->by_address)
        if (((const struct breakpoint *)entry->value)->state == BREAKPOINT_ARMED)
            VECTOR_PUSH(&table->wanted, entry->value);
    plant(table, false);
}

void breakpoints_inherit(struct breakpoints *table, const struct breakpoints *parent)
{
    const struct abi *abi = table->space->abi;
    MAP_EACH (entry, &parent->by_address) {
        const struct breakpoint *old = entry->value;
        struct breakpoint *new = alloc_copy(old, sizeof *old);
        new->sites = sites_copy(&old->sites);
        /* Its displaced code may have been written after the fork. */
        new->examined = false;
        new->visit = 0;
        map_put(&table->by_address, new->address, new);

        uint8_t bytes[sizeof abi->trap];
        bool armed = old->state == BREAKPOINT_ARMED;
        if (armed) {
            new->state = BREAKPOINT_WANTED;
            VECTOR_PUSH(&table->wanted, new);
        } else if (old->original_size &&
                   memory_read_all(&table->space->memory.reader, new->address, bytes,
                                   abi->trap_size) &&
                   is_trap(abi, bytes)) {
            new->state = BREAKPOINT_ARMED;
            breakpoint_lift(table, new);
        }
    }
    plant(table, true);
}

struct grave {
    const struct abi *abi;
    address_t address;
    uint8_t original[BREAKPOINT_CONTEXT];
    size_t size;
    uint64_t since_ns;
};

static void bury(struct graveyard *graveyard, const struct abi *abi,
                 const struct breakpoint *breakpoint, uint64_t now)
{
    if (!breakpoint->original_size)
        return;
    struct grave *grave = NEW(struct grave);
    *grave = (struct grave){abi, breakpoint->address, {0}, breakpoint->original_size, now};
    memcpy(grave->original, breakpoint->original, grave->size);
    uint64_t key = hash_mix(hash_bytes(grave->original, grave->size), grave->address);
    free(map_put(&graveyard->graves, key, grave));
}

void breakpoints_bury(struct breakpoints *table, const struct module *module,
                      struct graveyard *graveyard)
{
    VECTOR(struct breakpoint *) gone = {0};
    MAP_EACH (entry, &table->by_address) {
        if (!module || module_contains(module, entry->key))
            VECTOR_PUSH(&gone, entry->value);
        else
            sites_drop(&((struct breakpoint *)entry->value)->sites, module);
    }
    uint64_t now = clock_now_ns();
    VECTOR_EACH (breakpoint, &gone) {
        bury(graveyard, table->space->abi, *breakpoint, now);
        map_remove(&table->by_address, (*breakpoint)->address);
        breakpoint_free(*breakpoint);
    }
    VECTOR_FREE(&gone);
}

void graveyard_scrub(const struct graveyard *graveyard, struct remote_memory *memory)
{
    MAP_EACH (entry, &graveyard->graves) {
        const struct grave *grave = entry->value;
        uint8_t bytes[BREAKPOINT_CONTEXT];
        /* Padding made of traps would match anything. */
        if (memory_read_all(&memory->reader, grave->address, bytes, grave->size) &&
            is_trap(grave->abi, bytes) && memcmp(bytes, bytes + grave->abi->trap_size, 4) != 0 &&
            is_same_code(grave->abi, grave->original, bytes, grave->size))
            remote_memory_write(memory, grave->address, grave->original, grave->abi->trap_size);
    }
}

void graveyard_expire(struct graveyard *graveyard)
{
    VECTOR(uint64_t) old = {0};
    uint64_t now = clock_now_ns();
    MAP_EACH (entry, &graveyard->graves)
        if (now - ((const struct grave *)entry->value)->since_ns > grave_lifetime_ns)
            VECTOR_PUSH(&old, entry->key);
    VECTOR_EACH (key, &old)
        free(map_remove(&graveyard->graves, *key));
    VECTOR_FREE(&old);
}

void graveyard_free(struct graveyard *graveyard)
{
    map_free_with_values(&graveyard->graves);
}
