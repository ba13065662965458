#include "code/retired.h"

#include "base/clock.h"

/* Long enough for any thread to get from a fork to its stop. */
static const uint64_t lifetime_ns = 5 * NS_PER_SECOND;

struct retired_trap {
    const struct abi *abi;
    address_t address;
    uint8_t original[EDIT_CONTEXT];
    size_t size;
    uint64_t since_ns;
};

static void retire(struct retired_traps *retired, const struct abi *abi, const struct edit *edit,
                   uint64_t now)
{
    if (!edit->original_size)
        return;
    struct retired_trap *trap = NEW(struct retired_trap);
    *trap = (struct retired_trap){abi, edit->address, {0}, edit->original_size, now};
    memcpy(trap->original, edit->original, trap->size);
    uint64_t key = hash_mix(hash_bytes(trap->original, trap->size), trap->address);
    free(map_put(&retired->all, key, trap));
}

static void forget_semaphores(struct edits *edits, const struct module *module)
{
    size_t kept = 0;
    VECTOR_EACH (semaphore, &edits->semaphores)
        if (!module_contains(module, *semaphore))
            edits->semaphores.items[kept++] = *semaphore;
    edits->semaphores.count = kept;
}

void edits_retire(struct edits *edits, const struct module *module, struct retired_traps *retired)
{
    VECTOR(struct edit *) gone = {0};
    MAP_EACH (entry, &edits->by_address) {
        struct edit *edit = entry->value;
        if (!module || module_contains(module, entry->key)) {
            VECTOR_PUSH(&gone, edit);
            continue;
        }
        sites_drop(&edit->sites, module);
        if (edit->jump)
            sites_drop(&edit->jump->sites, module);
    }
    uint64_t now = clock_now_ns();
    VECTOR_EACH (edit, &gone) {
        retire(retired, edits->space->base.abi, *edit, now);
        map_remove(&edits->by_address, (*edit)->address);
        edits->jumps -= (*edit)->jump != NULL;
        edit_free(*edit);
    }
    VECTOR_FREE(&gone);
    if (module) {
        scratch_forget(&edits->scratch, module);
        forget_semaphores(edits, module);
    }
}

bool retired_traps_scrub(const struct retired_traps *retired, struct remote_memory *memory)
{
    bool scrubbed = true;
    MAP_EACH (entry, &retired->all) {
        const struct retired_trap *trap = entry->value;
        const struct abi *abi = trap->abi;
        uint8_t bytes[EDIT_CONTEXT];
        /* Padding made of traps would match anything. */
        if (memory_read_all(&memory->reader, trap->address, bytes, trap->size) &&
            abi_is_trap(abi, bytes) && memcmp(bytes, bytes + abi->trap_size, 4) != 0 &&
            abi_is_same_code(abi, trap->original, bytes, trap->size))
            scrubbed &= remote_memory_write(memory, trap->address, trap->original, abi->trap_size);
    }
    return scrubbed;
}

void retired_traps_expire(struct retired_traps *retired)
{
    VECTOR(uint64_t) old = {0};
    uint64_t now = clock_now_ns();
    MAP_EACH (entry, &retired->all)
        if (now - ((const struct retired_trap *)entry->value)->since_ns > lifetime_ns)
            VECTOR_PUSH(&old, entry->key);
    VECTOR_EACH (key, &old)
        free(map_remove(&retired->all, *key));
    VECTOR_FREE(&old);
}

void retired_traps_free(struct retired_traps *retired)
{
    map_free_with_values(&retired->all);
}
