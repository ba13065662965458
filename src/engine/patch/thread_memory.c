#include "engine/patch/thread_memory.h"

#include "engine/patch/counters.h"
#include "engine/patch/rules.h"
#include "engine/patch/shared.h"
#include "engine/patch/slow_calls.h"

/* Every thread starts with a small ring, and the first few to fill theirs get a large one. A record
 * may take an eighth of its ring. */
enum {
    TINY_RING = 16 << 10,
    SMALL_RING = 128 << 10,
    LARGE_RING = 1 << 20,
    MAX_RING = 128 << 20,
    MAX_LARGE_RINGS = 24,
};

enum { FIRST_COUNTERS = 64, FIRST_OPEN_CALL_BITS = 5, MAX_OPEN_CALL_BYTES = 64 << 20 };

/* To grow, a ring needs its thread to stop, and with --drop no thread is to wait for us. */
static uint32_t first_ring_size(const struct fast_space *space)
{
    const struct plan_limits *limits = &space->fast->core->config->limits;
    uint64_t wanted = 64 * ((uint64_t)space->state.backtrace_depth + space->state.app_depth);
    uint32_t size = space->state.mode == AGENT_SUMS ? TINY_RING : SMALL_RING;
    if (space->state.drops && space->state.mode != AGENT_SUMS) {
        wanted = MAX(wanted, MAX(64 * (uint64_t)limits->string, 1024 * (uint64_t)limits->array));
        size = space->fast->large_rings < MAX_LARGE_RINGS ? LARGE_RING : SMALL_RING;
    }
    while (size < wanted && size < MAX_RING)
        size *= 2;
    return size;
}

static void drain_ring(struct fast *fast, const struct thread_memory *memory)
{
    if (memory->shared->head != memory->ring->tail || memory->shared->lost != memory->ring->lost)
        drain_all(&fast->drain);
}

static void drop_ring_block(struct fast_space *space, struct thread_memory *memory)
{
    space->fast->large_rings -= memory->ring_block->size >= LARGE_RING;
    shared_block_return(space->shared, memory->ring_block);
    memory->ring_block = NULL;
}

static bool give_ring(struct task *task, struct thread_memory *memory, uint32_t size)
{
    struct fast_space *space = task_fast_space(task);
    struct fast *fast = space->fast;
    struct shared_block *block = shared_block_take_used(task, size);
    if (!block)
        return false;
    if (memory->ring) {
        drain_ring(fast, memory);
        drop_ring_block(space, memory);
    } else {
        memory->ring = drain_add_ring(&fast->drain, memory->shared, (uint32_t)task->tid);
    }
    drain_set_bytes(memory->ring, block->local, block->remote, size);
    memory->ring_block = block;
    memory->ring->may_grow = size < LARGE_RING && !space->state.drops;
    fast->large_rings += size >= LARGE_RING;
    return true;
}

static bool grow_counters(struct task *task, struct thread_memory *memory)
{
    struct fast_space *space = task_fast_space(task);
    uint32_t count = MAX(memory->counter_count, FIRST_COUNTERS);
    while (memory->counters && count <= space->fast->counted.count)
        count *= 2;
    struct shared_block *block = shared_block_take(task, count * sizeof(struct agent_counter));
    if (!block)
        return false;
    if (memory->counters) {
        memcpy(block->local, memory->counters->local, memory->counters->size);
        shared_block_return(space->shared, memory->counters);
    }
    memory->counters = block;
    memory->counter_count = memory->shared->counter_count = count;
    memory->shared->counters = block->remote;
    counters_apply_periods(space->fast, memory);
    return true;
}

address_t thread_memory_open_calls(const struct thread_memory *memory)
{
    return (address_t)memory->open_calls->local + memory->open_call_bits;
}

/* Returns false if one finds no place. */
static bool add_open_calls(address_t table, size_t size, const uint8_t *calls, size_t bytes)
{
    for (size_t at = 0; at + size <= bytes; at += size) {
        uint64_t key = ((const volatile struct agent_open_call *)(calls + at))->key;
        struct agent_open_call *place = key ? open_call_search(table, size, key, 0) : NULL;
        if (place)
            memcpy(place, calls + at, size);
        else if (key)
            return false;
    }
    return true;
}

/* Moves to a larger table that has `calls`. Another thread may be searching the old one, so that is
 * never given back. */
static bool grow_open_calls(struct task *task, struct thread_memory *memory, const void *calls,
                            size_t bytes)
{
    struct fast_space *space = task_fast_space(task);
    size_t size = space->state.open_call_size;
    for (unsigned bits = MAX(memory->open_call_bits + 2, FIRST_OPEN_CALL_BITS);
         size << bits <= MAX_OPEN_CALL_BYTES; bits++) {
        struct shared_block *block = shared_block_take(task, size << bits);
        if (!block)
            return false;
        if (add_open_calls((address_t)block->local + bits, size, calls, bytes)) {
            memory->open_calls = block;
            memory->open_call_bits = bits;
            memory->shared->first_open_call = block->remote;
            memory->shared->open_call_mask = (UINT64_C(1) << bits) - 1;
            __atomic_store_n(&memory->shared->open_calls, block->remote + bits, __ATOMIC_RELEASE);
            return true;
        }
        shared_block_return(space->shared, block);
    }
    return false;
}

/* Those that the options call for, and that a spare memory does not have yet. */
static bool take_blocks(struct task *task, struct thread_memory *memory)
{
    const struct agent_state *state = &task_fast_space(task)->state;
    size_t depth = state->backtrace_depth;
    if (depth && depth <= KNOWN_STACK_DEPTH)
        memory->known_stacks =
            shared_block_take(task, AGENT_KNOWN_STACKS * known_stack_size(depth));
    memory->shared->known_stacks = memory->known_stacks ? memory->known_stacks->remote : 0;
    if (state->app_depth) {
        memory->app_frames = shared_block_take(task, sizeof(struct agent_app_frames) +
                                                         state->app_depth * sizeof(uint64_t));
        if (!memory->app_frames)
            return false;
        memory->shared->app_frames = memory->app_frames->remote;
    }
    if (state->wants_statistics) {
        memory->durations =
            shared_block_take(task, AGENT_DURATIONS * sizeof(struct agent_duration));
        if (!memory->durations)
            return false;
        memory->shared->durations = memory->durations->remote;
    }
    return grow_counters(task, memory) &&
           give_ring(task, memory, first_ring_size(task_fast_space(task)));
}

static void return_blocks(struct fast_space *space, struct thread_memory *memory)
{
    struct shared_block **blocks[] = {&memory->counters, &memory->durations, &memory->known_stacks,
                                      &memory->app_frames};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        if (*blocks[i])
            shared_block_return(space->shared, *blocks[i]);
        *blocks[i] = NULL;
    }
    memory->counter_count = 0;
    memory->next_spare = space->spare_memory;
    space->spare_memory = memory;
}

static struct thread_memory *make_memory(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    struct shared_block *block = shared_block_take(task, sizeof(struct agent_thread));
    struct thread_memory memory = {.older = space->newest_memory};
    if (!block)
        return NULL;
    memory.shared = block->local;
    memory.remote = block->remote;
    if (!grow_open_calls(task, &memory, NULL, 0)) {
        shared_block_return(space->shared, block);
        return NULL;
    }
    memory.shared->next = memory.older ? memory.older->remote : 0;
    shared_memory_set_first_thread(space->shared, memory.remote);
    return space->newest_memory = alloc_copy(&memory, sizeof memory);
}

struct thread_memory *thread_memory_take(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    struct thread_memory *memory = space->spare_memory ? space->spare_memory : make_memory(task);
    if (!memory)
        return NULL;
    space->spare_memory = memory->next_spare;
    struct agent_thread *shared = memory->shared;
    shared->busy = shared->owes_stop = shared->request = shared->refused = 0;
    shared->innermost = NO_OPEN_CALL;
    shared->random = (uint64_t)task->tid;
    if (take_blocks(task, memory))
        return memory;
    return_blocks(space, memory);
    return NULL;
}

static struct agent_open_call *open_call_at(const struct fast_space *space, void *calls,
                                            size_t index)
{
    return (struct agent_open_call *)((uint8_t *)calls + index * space->state.open_call_size);
}

/* Its open calls stay, since a fiber may yet return from one. */
void thread_memory_return(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    struct thread_memory *memory = task_thread_memory(task);
    drain_wake_ring(&space->fast->drain, memory->ring);
    drain_ring(space->fast, memory);
    if (space->state.mode == AGENT_SUMS)
        counters_send_totals(space, memory);
    slow_calls_announce_last(task);
    for (size_t i = 0; i < (size_t)1 << memory->open_call_bits; i++)
        if (open_call_at(space, memory->open_calls->local, i)->key)
            open_call_at(space, memory->open_calls->local, i)->is_apart = true;

    drain_remove_ring(&space->fast->drain, memory->ring);
    memory->ring = NULL;
    drop_ring_block(space, memory);
    return_blocks(space, memory);
    traced_task(task)->fast->memory = NULL;
}

void thread_memory_free_all(struct fast_space *space)
{
    for (struct thread_memory *memory = space->newest_memory, *older; memory; memory = older) {
        older = memory->older;
        free(memory);
    }
    space->newest_memory = space->spare_memory = NULL;
    rules_free(space);
}

static bool answer(struct task *task, struct thread_memory *memory, unsigned request)
{
    switch (request) {
    case REQUEST_COUNTERS:
        return grow_counters(task, memory);
    case REQUEST_OPEN_CALLS:
        return grow_open_calls(task, memory, memory->open_calls->local, memory->open_calls->size);
    case REQUEST_RING:
        return memory->ring->size < MAX_RING &&
               give_ring(task, memory, MIN(4 * memory->ring->size, MAX_RING));
    case REQUEST_RULES:
        rules_supply(task);
        return true;
    default:
        return true;
    }
}

void thread_memory_serve(struct task *task)
{
    struct thread_memory *memory = task_thread_memory(task);
    unsigned request = memory->shared->request;
    if (!answer(task, memory, request))
        memory->shared->refused |= 1U << request;
    memory->shared->request = REQUEST_NONE;
}

void thread_memory_relieve(struct task *task)
{
    struct thread_memory *memory = task_thread_memory(task);
    if (!memory->ring->crowded)
        return;
    memory->ring->may_grow = memory->ring->crowded = false;
    if (task_fast_space(task)->fast->large_rings < MAX_LARGE_RINGS &&
        memory->ring->size < LARGE_RING)
        give_ring(task, memory, LARGE_RING);
}

/* A fiber's call may return on another thread meanwhile. */
void thread_memory_excuse(struct task *task, uint64_t delay_ns)
{
    struct fast_space *space = task_fast_space(task);
    const struct thread_memory *memory = task_thread_memory(task);
    if (!memory || space->state.mode != AGENT_SUMS)
        return;
    uint64_t now = drain_now(&space->fast->drain);
    uint64_t delay = drain_duration(&space->fast->drain, delay_ns);
    for (size_t i = 0; i < (size_t)1 << memory->open_call_bits; i++) {
        struct agent_open_call *call = open_call_at(space, memory->open_calls->local, i);
        uint64_t start = __atomic_load_n(&call->time, __ATOMIC_RELAXED);
        if (call->key && start)
            __atomic_compare_exchange_n(&call->time, &start, MIN(start + delay, now), false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    }
}

void thread_memory_copy_open_calls(const struct task *parent, struct buffer *calls)
{
    const struct fast_space *space = task_fast_space(parent);
    const struct thread_memory *memory = task_thread_memory(parent);
    for (size_t i = 0; memory && i < (size_t)1 << memory->open_call_bits; i++) {
        const struct agent_open_call *call = open_call_at(space, memory->open_calls->local, i);
        if (call->key)
            buffer_add(calls, call, space->state.open_call_size);
    }
}

/* The parent's calls are the ones that count in a sum. */
void thread_memory_inherit(struct task *child, struct buffer *calls)
{
    const struct fast_space *space = task_fast_space(child);
    for (size_t i = 0; i < calls->size / space->state.open_call_size; i++) {
        open_call_at(space, calls->bytes, i)->is_apart = true;
        open_call_at(space, calls->bytes, i)->weight = 0;
    }
    if (calls->size && task_thread_memory(child))
        grow_open_calls(child, task_thread_memory(child), calls->bytes, calls->size);
    buffer_free(calls);
}
