#include "engine/patch/threads.h"

#include "engine/patch/shared.h"
#include "engine/patch/signals.h"

/* Every thread starts with a small ring, and the first few to fill theirs get a large one. A record
 * may take an eighth of its ring. */
enum { SMALL_RING = 128 << 10, LARGE_RING = 1 << 20, MAX_RING = 128 << 20, MAX_LARGE_RINGS = 24 };

static address_t binding_at(const struct fast_space *space, size_t index)
{
    return space->agent.tables + offsetof(struct agent_tables, bindings) +
           index % AGENT_BINDINGS * sizeof(struct agent_binding);
}

void threads_reset(struct fast_space *space, struct task *task)
{
    size_t size = AGENT_BINDINGS * sizeof(struct agent_binding);
    void *zeroes = alloc_zeroed(size, 1);
    space_must_write(space->target, binding_at(space, 0), zeroes, size);
    free(zeroes);

    /* Without it no thread has a ring, and every call comes to us. */
    space->shared =
        shared_memory_new(task, space->agent.state + offsetof(struct agent_state, shared_name));
    space->state.tracer_word = space->shared
                                   ? shared_memory_tracer_word(space->shared)
                                   : space->agent.state + offsetof(struct agent_state, active);
    fast_write_state(space);
}

static uint32_t usual_ring_size(const struct trace_config *config)
{
    uint64_t wanted =
        MAX(MAX(64 * (uint64_t)config->limits.string, 1024 * (uint64_t)config->limits.array),
            64 * (uint64_t)config->backtrace_depth);
    uint32_t size = SMALL_RING;
    while (size < wanted && size < MAX_RING)
        size *= 2;
    return size;
}

/* To grow, a ring needs its thread to stop, and with --drop no thread is to wait for us. */
static uint32_t first_ring_size(const struct fast_space *space)
{
    uint32_t usual = usual_ring_size(space->fast->core->config);
    return space->state.drops && space->fast->large_rings < MAX_LARGE_RINGS ? MAX(usual, LARGE_RING)
                                                                            : usual;
}

static void point_binding(struct fast_space *space, address_t binding, address_t thread)
{
    space_must_write(space->target, binding + offsetof(struct agent_binding, thread), &thread,
                     sizeof thread);
}

static void unbind(struct fast_space *space, struct fast_thread *thread)
{
    if (thread->binding)
        point_binding(space, thread->binding, 0);
    thread->binding = 0;
}

static void drop_ring(struct fast_space *space, struct fast_thread *thread)
{
    struct fast *fast = space->fast;
    if (!thread->ring)
        return;
    if (thread->ring->shared->head != thread->ring->tail || thread->ring->shared->lost)
        drain_all(&fast->drain);
    if (space->state.counts_only)
        drain_counters(&fast->drain, thread->ring, fast->counted.items, fast->counted.count);
    fast->large_rings -= thread->ring->size > usual_ring_size(fast->core->config);
    drain_remove_ring(&fast->drain, thread->ring);
    shared_block_return(space->shared, thread->block);
    thread->ring = NULL;
}

static bool give_ring(struct task *task, uint32_t size)
{
    struct fast_space *space = task_fast_space(task);
    struct fast_thread *thread = traced_task(task)->fast;
    struct fast *fast = space->fast;
    size_t block_size = AGENT_RING_OFFSET + (size_t)size * (space->state.counts_only ? 2 : 1);
    struct shared_block *block = shared_block_take(space->shared, task, block_size);
    if (!block)
        return false;
    drop_ring(space, thread);
    thread->block = block;
    thread->ring = drain_add_ring(&fast->drain, block->local, size, (uint32_t)task->tid);
    traced_task(task)->is_busy = &thread->ring->shared->busy;
    thread->ring->may_grow = size < LARGE_RING && !space->state.drops;
    fast->large_rings += size > usual_ring_size(fast->core->config);
    if (thread->binding)
        point_binding(space, thread->binding, block->remote);
    return true;
}

/* The agent stops at the first entry with the key, so that one must be taken if there is one. */
static address_t find_binding(struct fast_space *space, address_t thread_pointer)
{
    address_t vacant = 0;
    for (size_t i = 0; i < AGENT_PROBES; i++) {
        address_t at = binding_at(space, agent_home(thread_pointer, AGENT_BINDINGS) + i);
        struct agent_binding binding;
        if (!memory_read_all(&fast_memory(space)->reader, at, &binding, sizeof binding))
            return 0;
        if (binding.thread_pointer == thread_pointer)
            return at;
        if (!vacant && !binding.thread)
            vacant = at;
    }
    return vacant;
}

static bool learn_thread_pointer(struct task *task)
{
    struct registers registers;
    struct fast_thread *thread = task_fast_thread(task);
    if (!registers_get(task->tid, &registers))
        return false;
    address_t thread_pointer = task_abi(task)->thread_pointer(task->tid, &registers);
    if (thread_pointer != thread->thread_pointer)
        unbind(task_fast_space(task), thread);
    thread->thread_pointer = thread_pointer;
    return thread_pointer != 0;
}

/* Another thread that has the same thread pointer: a child made by vfork or a bare clone, or one
 * that has ended, and whose stack the C library has used again. */
static struct task *find_twin(const struct task *task)
{
    SPACE_EACH_TASK (other, task_space(task)) {
        const struct fast_thread *thread = traced_task(other)->fast;
        if (other != task && thread &&
            thread->thread_pointer == traced_task(task)->fast->thread_pointer &&
            other->vforked_from != task->tid)
            return other;
    }
    return NULL;
}

static bool has_ended(pid_t tid)
{
    struct proc_status status;
    return !proc_read_status(tid, &status) || !status.has_memory;
}

bool threads_bind(struct task *task)
{
    struct fast_space *space = task_fast_space(task);
    if (!learn_thread_pointer(task) || !space->shared)
        return false;
    struct fast_thread *thread = traced_task(task)->fast;
    if (thread->binding)
        return true;
    for (struct task *twin; (twin = find_twin(task));) {
        unbind(space, traced_task(twin)->fast);
        if (!has_ended(twin->tid))
            return false;
        traced_task(twin)->fast->thread_pointer = 0;
    }
    if (task->vforked_from || task->process->state == PROCESS_SILENT ||
        (!thread->ring && !give_ring(task, first_ring_size(space))))
        return false;
    thread->binding = find_binding(space, thread->thread_pointer);
    if (!thread->binding)
        return false;
    space_must_write(space->target, thread->binding, &thread->thread_pointer, sizeof(address_t));
    point_binding(space, thread->binding, thread->block->remote);
    return true;
}

void threads_end(struct task *task)
{
    struct traced_task *traced = traced_task(task);
    if (!traced->fast)
        return;
    unbind(task_fast_space(task), traced->fast);
    drop_ring(task_fast_space(task), traced->fast);
    free(traced->fast);
    traced->fast = NULL;
    traced->is_busy = NULL;
}

bool threads_is_busy(const struct task *task)
{
    return traced_task(task)->is_busy && *traced_task(task)->is_busy;
}

enum verdict threads_settle(struct task *task)
{
    struct fast *fast = task_fast_space(task)->fast;
    struct fast_thread *thread = traced_task(task)->fast;
    struct ring *ring = thread ? thread->ring : NULL;
    if (ring)
        ring->shared->owes_stop = 0;

    /* A signal can be delivered only from this very stop, which a system call would end. */
    if (thread && thread->holds_signal)
        return signals_deliver_held(task);
    if (ring && ring->crowded) {
        ring->may_grow = ring->crowded = false;
        if (fast->large_rings < MAX_LARGE_RINGS)
            give_ring(task, LARGE_RING);
    }
    return VERDICT_RESUME;
}
