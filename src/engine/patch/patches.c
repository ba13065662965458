#include "engine/patch/patches.h"

#include "engine/breakpoint/bypass.h"
#include "engine/breakpoint/hold.h"
#include "engine/breakpoint/remote.h"
#include "engine/breakpoint/tasks.h"
#include "engine/patch/candidates.h"
#include "engine/patch/safe_point.h"

_Static_assert(sizeof(struct agent_site) == THUNK_SITE_SIZE, "a thunk begins with its site");

struct patch {
    size_t size;
    uint8_t original[PATCH_MAX], current[PATCH_MAX];
    site_list sites;
    address_t destination; /* of its jump */

    /* The thunk that holds the original code. */
    address_t thunk_address;
    struct thunk_moves moves;
};

/* The thunk's breakpoint is at the entry of the call, whatever kind of site has led there. */
static void arm_thunk(struct fast_space *space, address_t thunk, const struct probe_site *site)
{
    struct breakpoint *breakpoint =
        breakpoint_want(&space->trap->breakpoints, thunk + thunk_layout.breakpoint);
    struct probe_site entry = *site;
    if (entry.kind == SITE_IMPORT_CALL)
        entry.kind = SITE_IMPORT_JUMP;
    breakpoint->roles |= ROLE_ACCELERATOR;
    breakpoint->sites.count = 0;
    breakpoint_add_site(breakpoint, &entry);
}

/* Makes a thunk for `code`, or finds the one that was made for a library's earlier life. `patch`
 * may be the code's own bytes. */
static address_t make_thunk(struct task *task, const struct probe_site *site, enum patch_kind kind,
                            const struct code *code, uint8_t *patch, struct thunk_moves *moves)
{
    struct fast_space *space = task_fast_space(task);
    struct trap_space *trap = space->trap;
    uint64_t key =
        hash_mix(hash_mix(hash_bytes(code->bytes, code->size), code->address), site->probe->id);
    address_t address = (address_t)map_get(&space->thunks, key);
    bool is_new = !address;
    if (is_new)
        address = remote_take_scratch(space->fast->engine, task, code->address, THUNK_MAX, true);

    struct thunk thunk;
    uint8_t made[PATCH_MAX];
    if (!address || !patch_build(kind, code, address, &thunk, made))
        return 0;
    if (is_new) {
        struct agent_site head = {.enter = space->agent.enter,
                                  .go = address + thunk_layout.go,
                                  .breakpoint = address + thunk_layout.breakpoint};
        memcpy(thunk.bytes, &head, sizeof head);
        scratch_trim(&trap->scratch, address + thunk.size);
        scratch_lock(scratch_area_at(&trap->scratch, address), &trap->base);
        if (!remote_memory_write(fast_memory(space), address, thunk.bytes, thunk.size))
            return 0;
        map_put(&space->thunks, key, (void *)address);
    }
    arm_thunk(space, address, site);
    memcpy(patch, made, code->size);
    *moves = thunk.moves;
    return address;
}

static bool make_thunks(struct task *task, struct candidate *candidate)
{
    const site_list *sites = &candidate->breakpoint->sites;
    struct code code = {memcpy(candidate->after, candidate->before, candidate->extent.size),
                        candidate->extent.size, candidate->breakpoint->address};
    const struct probe_site *site = &sites->items[sites->count - 1];
    candidate->thunk_address =
        make_thunk(task, site, candidate_kind(site), &code, candidate->after, &candidate->moves);
    for (candidate->outer_thunk = candidate->thunk_address; candidate->outer_thunk;) {
        if (site-- == sites->items)
            return true;
        struct patch_extent extent;
        struct thunk_moves unused;
        if (patch_measure(PATCH_ENTRY, &code, code.size, &extent) != PATCH_POSSIBLE)
            return false;
        code.size = extent.size;
        candidate->outer_thunk =
            make_thunk(task, site, PATCH_ENTRY, &code, candidate->after, &unused);
    }
    return false;
}

/* A thread that has hit the breakpoint, and whose stop is still to be handled, will be put back
 * to its address. */
static bool is_at_trap(const struct task *task, const struct task *current)
{
    struct stop stop;
    return task != current && ptrace_current_stop(task->tid, &stop) &&
           (stop.signal == SIGTRAP || ptrace_trap_is_pending(task->tid));
}

/* A signal handler may be about to return into the middle of a patch. */
static void spare_interrupted_code(struct task *task, const candidate_list *candidates)
{
    address_t frames[SAFE_POINT_DEPTH];
    size_t count = safe_point_backtrace(task, frames);
    for (size_t i = 1; i < count; i++) {
        struct candidate *candidate = candidates_find(candidates, frames[i]);
        if (candidate && frames[i] != candidate->breakpoint->address)
            candidate->fallback = FALLBACK_IN_USE;
    }
}

/* A thread in the replaced code, or in its displaced copy, goes on in the thunk. */
static void move_out(struct task *task, const struct task *current,
                     const candidate_list *candidates)
{
    struct registers registers;
    if (!registers_get(task->tid, &registers))
        return;
    bool displaced = bypass_leave(task_space(task), &registers);
    address_t pc = registers_pc(&registers);
    const struct candidate *candidate = candidates_find(candidates, pc);
    if (!candidate)
        return;
    size_t offset = pc - candidate->breakpoint->address;
    if (!displaced &&
        (!offset || (offset == task_abi(task)->trap_advance && is_at_trap(task, current))))
        return;
    if (candidate->extent.instructions < 2) /* its copy leads past the patch */
        return;
    for (size_t i = 0; i < candidate->moves.count; i++) {
        if (candidate->moves.items[i].from == offset) {
            registers_move(&registers, candidate->thunk_address + candidate->moves.items[i].to,
                           registers_stack(&registers));
            registers_set(task->tid, &registers);
        }
    }
}

/* A child that has been forked must get its tables before the parent's change. */
static void announce_children(struct engine *engine, const struct trap_space *space)
{
    for (size_t i = engine->stops.next; i < engine->stops.stops.count; i++) {
        const struct stop stop = engine->stops.stops.items[i];
        struct task *task = engine_task(engine, stop.tid);
        if (stop.kind == STOP_CLONE && task && task_space(task) == space)
            tasks_handle_clone(engine, task);
    }
}

static void clear_the_way(struct task *current, const candidate_list *candidates)
{
    struct trap_space *space = task_space(current);
    struct engine *engine = space->fast->fast->engine;
    hold_space(engine, space);
    stop_queue_collect(&engine->stops, SIZE_MAX);
    announce_children(engine, space);
    memory_cache_clear(engine->cache);

    bool any_long = false;
    VECTOR_EACH (candidate, candidates)
        any_long |= !candidate->fallback && candidate->extent.instructions > 1;
    if (!any_long)
        return;
    MAP_EACH (entry, &engine->tasks)
        if (task_space(entry->value) == space)
            spare_interrupted_code(entry->value, candidates);
    MAP_EACH (entry, &engine->tasks)
        if (task_space(entry->value) == space)
            move_out(entry->value, current, candidates);
}

/* Changes the code under a breakpoint that may still be needed there. */
static void write_code(struct fast_space *space, address_t address, const uint8_t *bytes,
                       size_t size)
{
    struct breakpoint *breakpoint = breakpoint_at(&space->trap->breakpoints, address);
    size_t spared = 0;
    if (breakpoint)
        breakpoint->examined = false;
    if (breakpoint && breakpoint->state == BREAKPOINT_ARMED) {
        memcpy(breakpoint->original, bytes, MIN(size, breakpoint->original_size));
        spared = space->trap->base.abi->trap_size;
    }
    if (size > spared)
        remote_memory_write(fast_memory(space), address + spared, bytes + spared, size - spared);
}

static void install(struct fast_space *space, const struct candidate *candidate)
{
    struct breakpoint *breakpoint = candidate->breakpoint;
    struct patch *patch = map_get(&space->patches, breakpoint->address);
    if (!patch) {
        patch = NEW(struct patch);
        patch->size = candidate->extent.size;
        memcpy(patch->original, candidate->before, patch->size);
        patch->thunk_address = candidate->thunk_address;
        patch->moves = candidate->moves;
        map_put(&space->patches, breakpoint->address, patch);
    }
    patch->destination = candidate->outer_thunk + thunk_layout.entry;
    memcpy(patch->current, candidate->after, candidate->extent.size);
    VECTOR_EACH (site, &breakpoint->sites)
        VECTOR_PUSH(&patch->sites, *site);
    breakpoint->sites.count = 0;
    if (!breakpoint->roles)
        breakpoint->state = BREAKPOINT_LIFTED;
    write_code(space, breakpoint->address, candidate->after, candidate->extent.size);
}

void patches_apply(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    candidate_list candidates = {0};
    bool in_use = candidates_gather(space, &candidates);
    VECTOR_EACH (candidate, &candidates)
        if (!candidate->fallback && !make_thunks(task, candidate))
            candidate->fallback = FALLBACK_NO_MEMORY;
    breakpoints_plant(&space->trap->breakpoints);
    if (in_use)
        clear_the_way(task, &candidates);

    VECTOR_EACH (candidate, &candidates) {
        if (candidate->fallback)
            map_put(&space->fallbacks, candidate->breakpoint->address,
                    (void *)(uintptr_t)candidate->fallback);
        else
            install(space, candidate);
    }
    VECTOR_FREE(&candidates);
}

bool patches_cover(struct fast_space *space, const struct probe_site *site)
{
    for (size_t offset = 1; space->patches.count && offset < PATCH_MAX; offset++) {
        const struct patch *around = map_get(&space->patches, site->address - offset);
        if (around && offset < around->size) {
            if (site->kind != SITE_IMPORT_LOAD)
                report(space->fast->engine->reporter,
                       "--fast: some calls of %s are missed, since they are made by the first "
                       "bytes of another traced function; trace without --fast to see them",
                       site->probe->name);
            return true;
        }
    }
    const struct patch *patch = map_get(&space->patches, site->address);
    return patch && sites_contain(&patch->sites, site);
}

/* Something else is there if the library has just been unloaded. */
static bool is_in_place(const struct patch *patch, address_t address, struct memory_reader *memory)
{
    uint8_t bytes[PATCH_MAX];
    return memory_read_all(memory, address, bytes, patch->size) &&
           !memcmp(bytes, patch->current, patch->size);
}

void patches_restore(struct fast_space *space)
{
    MAP_EACH (entry, &space->patches) {
        const struct patch *patch = entry->value;
        if (is_in_place(patch, entry->key, &space->trap->breakpoints.clean))
            write_code(space, entry->key, patch->original, patch->size);
    }
}

/* Threads that are in its thunks carry on there. */
static void withdraw(struct fast_space *space, address_t address, const struct patch *patch)
{
    struct breakpoints *table = &space->trap->breakpoints;
    if (!is_in_place(patch, address, &table->clean))
        return;
    hold_space(space->fast->engine, space->trap);
    stop_queue_collect(&space->fast->engine->stops, SIZE_MAX);
    announce_children(space->fast->engine, space->trap);
    write_code(space, address, patch->original, patch->size);
    struct breakpoint *breakpoint = breakpoint_want(table, address);
    VECTOR_EACH (site, &patch->sites)
        breakpoint_add_site(breakpoint, site);
    breakpoints_plant(table);
    map_put(&space->fallbacks, address, (void *)(uintptr_t)FALLBACK_FAULTED);
}

address_t patches_withdraw(struct task *task, address_t pc)
{
    struct fast_space *space = task_fast_space(task);
    MAP_EACH (entry, &space->patches) {
        const struct patch *patch = entry->value;
        for (size_t i = 0; i < patch->moves.count; i++) {
            if (patch->thunk_address + patch->moves.items[i].to == pc && space->state.active) {
                withdraw(space, entry->key, patch);
                return entry->key + patch->moves.items[i].from;
            }
        }
    }
    return 0;
}

void patches_scrub(const struct fast_space *space, struct remote_memory *copy)
{
    MAP_EACH (entry, &space->patches) {
        const struct patch *patch = entry->value;
        if (is_in_place(patch, entry->key, &copy->reader))
            remote_memory_write(copy, entry->key, patch->original, patch->size);
    }
}

address_t patches_rewind(const struct fast_space *space, address_t pc)
{
    const struct breakpoint *breakpoint = breakpoint_at(&space->trap->breakpoints, pc);
    address_t address =
        breakpoint && breakpoint->sites.count ? breakpoint->sites.items->address : 0;
    const struct patch *patch = address ? map_get(&space->patches, address) : NULL;
    if (!patch || patch->destination != pc - thunk_layout.breakpoint + thunk_layout.entry)
        return 0;
    VECTOR_EACH (site, &patch->sites)
        if (site->kind == SITE_IMPORT_CALL) /* which has changed the registers */
            return 0;
    return address;
}

void patches_hide(const struct fast_space *space, address_t from, uint8_t *bytes, size_t size)
{
    for (address_t at = from - PATCH_MAX; at != from + size; at++) {
        const struct patch *patch = map_get(&space->patches, at);
        for (size_t i = 0; patch && i < patch->size; i++)
            if (at + i - from < size)
                bytes[at + i - from] = patch->original[i];
    }
}

static bool is_copied(struct fast_space *space, const struct patch *patch, address_t address)
{
    return !space_module_at(&space->trap->base, address) &&
           is_in_place(patch, address, &fast_memory(space)->reader);
}

/* A jump is relative, so a copy of it misses its thunk by as much as it has moved. */
address_t patches_mend_copy(struct fast_space *space, address_t pc, address_t *original)
{
    uint64_t distance = 0;
    MAP_EACH (entry, &space->patches) {
        const struct patch *patch = entry->value;
        if (!distance && is_copied(space, patch, entry->key + (pc - patch->destination))) {
            distance = pc - patch->destination;
            *original = entry->key;
        }
    }
    if (!distance)
        return 0;
    MAP_EACH (entry, &space->patches) {
        const struct patch *patch = entry->value;
        if (is_copied(space, patch, entry->key + distance))
            remote_memory_write(fast_memory(space), entry->key + distance, patch->original,
                                patch->size);
    }
    return *original + distance;
}

void patches_inherit(struct fast_space *space, const struct fast_space *parent)
{
    MAP_EACH (entry, &parent->patches) {
        const struct patch *old = entry->value;
        if (!is_in_place(old, entry->key, &space->trap->breakpoints.clean))
            continue;
        struct patch *patch = alloc_copy(old, sizeof *old);
        patch->sites = sites_copy(&old->sites);
        map_put(&space->patches, entry->key, patch);
    }
}

void patches_forget(struct fast_space *space, const struct module *module)
{
    VECTOR(address_t) gone = {0};
    MAP_EACH (entry, &space->patches) {
        if (!module || module_contains(module, entry->key))
            VECTOR_PUSH(&gone, entry->key);
        else
            sites_drop(&((struct patch *)entry->value)->sites, module);
    }
    VECTOR_EACH (address, &gone) {
        struct patch *patch = map_remove(&space->patches, *address);
        VECTOR_FREE(&patch->sites);
        free(patch);
    }
    VECTOR_FREE(&gone);
}
