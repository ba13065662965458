#include "engine/patch/stub_table.h"

#include "process/borrow.h"

#include <sys/mman.h>

enum { GROWTH_BITS = 2 };

/* Our copy of the newest table. A forked child's is read when it is first needed. */
struct stub_table {
    unsigned generation;
    address_t address;
    size_t count;
    struct agent_stub *stubs; /* followed by the index, as in the tracee */

    /* Those of earlier attachments: a list of numbers for each return address. */
    struct map first_old;
    uint16_t *next_old;
};

static size_t capacity_of(unsigned generation)
{
    return MIN((size_t)AGENT_FIRST_STUBS << GROWTH_BITS * generation, AGENT_STUBS);
}

static size_t index_mask_of(unsigned generation)
{
    return ((size_t)2 * AGENT_FIRST_STUBS << GROWTH_BITS * generation) - 1;
}

static size_t index_offset_of(unsigned generation)
{
    return capacity_of(generation) * sizeof(struct agent_stub);
}

static size_t size_of(unsigned generation)
{
    return index_offset_of(generation) + (index_mask_of(generation) + 1) * sizeof(uint16_t);
}

static uint16_t *index_of(const struct stub_table *table)
{
    return (uint16_t *)(table->stubs + capacity_of(table->generation));
}

/* Copies a part of our table to the tracee's. */
static bool write_part(struct fast_space *space, const struct stub_table *table, const void *part,
                       size_t size)
{
    size_t offset = (size_t)((const char *)part - (const char *)table->stubs);
    return remote_memory_write(fast_memory(space), table->address + offset, part, size);
}

static bool make_newest(struct fast_space *space, const struct stub_table *table)
{
    unsigned generation = table->generation;
    struct agent_stub_table description = {.bias = table->address - 2 * space->agent.stubs,
                                           .index = table->address + index_offset_of(generation),
                                           .index_mask = (uint32_t)index_mask_of(generation),
                                           .capacity = (uint32_t)capacity_of(generation)};
    address_t tables = space->agent.tables + offsetof(struct agent_tables, stubs);
    return remote_memory_write(fast_memory(space),
                               tables + offsetof(struct agent_stub_tables, tables) +
                                   generation * sizeof description,
                               &description, sizeof description) &&
           remote_memory_write(fast_memory(space),
                               tables + offsetof(struct agent_stub_tables, newest),
                               &(uint8_t){(uint8_t)generation}, 1);
}

static void list_old_stubs(const struct fast_space *space, struct stub_table *table)
{
    size_t capacity = capacity_of(table->generation);
    table->next_old = alloc_zeroed(capacity, sizeof *table->next_old);
    for (table->count = 1; table->count < capacity && table->stubs[table->count].return_to;
         table->count++) {
        const struct agent_stub *stub = &table->stubs[table->count];
        if (stub->epoch < space->state.first_epoch)
            table->next_old[table->count] = (uint16_t)(uintptr_t)map_put(
                &table->first_old, stub->return_to, (void *)table->count);
    }
}

static struct stub_table *load(struct fast_space *space)
{
    struct agent_stub_tables theirs;
    if (space->stubs)
        return space->stubs;
    if (remote_memory_peek(fast_memory(space),
                           space->agent.tables + offsetof(struct agent_tables, stubs), &theirs,
                           sizeof theirs) != sizeof theirs ||
        theirs.newest >= AGENT_STUB_TABLES)
        return NULL;
    struct stub_table *table = space->stubs = NEW(struct stub_table);
    size_t size = size_of(theirs.newest);
    table->generation = theirs.newest;
    table->address = theirs.newest
                         ? theirs.tables[theirs.newest].bias + 2 * space->agent.stubs
                         : space->agent.tables + offsetof(struct agent_tables, first_stubs);
    table->stubs = alloc_zeroed(size, 1);
    if (theirs.tables[0].capacity &&
        remote_memory_peek(fast_memory(space), table->address, table->stubs, size) != size)
        stub_table_free(space);
    else
        list_old_stubs(space, table);
    return space->stubs;
}

bool stub_table_reset(struct fast_space *space)
{
    stub_table_free(space);
    struct stub_table *table = load(space);
    if (!table)
        return false;
    size_t size = size_of(table->generation) - index_offset_of(table->generation);
    memset(index_of(table), 0, size);
    return (table->count == 1 || write_part(space, table, index_of(table), size)) &&
           make_newest(space, table);
}

void stub_table_free(struct fast_space *space)
{
    struct stub_table *table = space->stubs;
    if (!table)
        return;
    free(table->stubs);
    free(table->next_old);
    map_free(&table->first_old);
    free(table);
    space->stubs = NULL;
}

const struct agent_stub *stub_table_at(struct fast_space *space, address_t address)
{
    uint64_t number = (address - space->agent.stubs) / AGENT_STUB_SIZE;
    const struct stub_table *table =
        space->agent.stubs && number < AGENT_STUBS ? load(space) : NULL;
    return table && number < table->count && table->stubs[number].origin ? &table->stubs[number]
                                                                         : NULL;
}

/* The place in the index that has the stub's number, or else is free for it. NULL only if the
 * program has written over the table. */
static uint16_t *search(const struct stub_table *table, const struct agent_stub *wanted)
{
    size_t mask = index_mask_of(table->generation);
    size_t home = agent_stub_home(wanted->return_to, wanted->target, mask);
    for (size_t i = 0; i <= mask; i++) {
        uint16_t *place = &index_of(table)[(home + i) & mask];
        const struct agent_stub *stub = *place < table->count ? &table->stubs[*place] : NULL;
        if (!*place ||
            (stub && stub->return_to == wanted->return_to && stub->target == wanted->target))
            return place;
    }
    return NULL;
}

static bool grow(struct task *task, struct stub_table *table, unsigned generation)
{
    struct fast_space *space = task_fast_space(task);
    size_t size = size_of(generation);
    const uint64_t arguments[] = {
        0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX, 0};
    int64_t address = borrow_syscall(task, "mmap", arguments);
    if (address < 0)
        return false;

    struct stub_table larger = *table;
    larger.generation = generation;
    larger.address = (address_t)address;
    larger.stubs = memcpy(alloc_zeroed(size, 1), table->stubs, table->count * sizeof *table->stubs);
    for (size_t number = 1; number < table->count; number++)
        if (larger.stubs[number].epoch >= space->state.first_epoch)
            *search(&larger, &larger.stubs[number]) = (uint16_t)number;
    bool done = write_part(space, &larger, larger.stubs, table->count * sizeof *table->stubs) &&
                write_part(space, &larger, index_of(&larger), size - index_offset_of(generation)) &&
                make_newest(space, &larger);
    free(done ? table->stubs : larger.stubs);
    if (done)
        *table = larger;
    return done;
}

void stub_table_reserve(struct task *task)
{
    struct stub_table *table = load(task_fast_space(task));
    if (table && table->generation < AGENT_STUB_TABLES - 1)
        grow(task, table, AGENT_STUB_TABLES - 1);
}

/* A stub of an earlier attachment serves again for the same return address. 0 if there is none. */
static size_t take_number(struct task *task, struct stub_table *table, address_t return_to)
{
    size_t old = (uintptr_t)map_remove(&table->first_old, return_to);
    if (old && table->next_old[old])
        map_put(&table->first_old, return_to, (void *)(uintptr_t)table->next_old[old]);
    if (old)
        return old;
    bool has_room = table->count < capacity_of(table->generation) ||
                    (table->count < AGENT_STUBS && grow(task, table, table->generation + 1));
    return has_room ? table->count++ : 0;
}

/* The agent may be reading the stub, and takes it for valid by its epoch. */
enum supply stub_table_supply(struct task *task, const struct agent_stub *wanted)
{
    struct fast_space *space = task_fast_space(task);
    struct stub_table *table = load(space);
    uint16_t *place = table ? search(table, wanted) : NULL;
    if (!place)
        return SUPPLY_IMPOSSIBLE;
    if (*place && table->stubs[*place].epoch == space->state.epoch)
        return SUPPLY_HAD;
    size_t number = *place ? *place : take_number(task, table, wanted->return_to);
    if (!number)
        return SUPPLY_IMPOSSIBLE;

    place = search(table, wanted);
    struct agent_stub *stub = &table->stubs[number];
    uint32_t old_epoch = stub->epoch; /* calls may be open in it */
    *stub = *wanted;
    stub->epoch = old_epoch;
    bool written = write_part(space, table, stub, sizeof *stub);
    stub->epoch = space->state.epoch;
    *place = (uint16_t)number;
    return written && write_part(space, table, &stub->epoch, sizeof stub->epoch) &&
                   write_part(space, table, place, sizeof *place)
               ? SUPPLY_ADDED
               : SUPPLY_IMPOSSIBLE;
}
