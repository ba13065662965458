#include "engine/patch/threads.h"

#include "engine/patch/shared.h"
#include "engine/patch/signals.h"
#include "engine/patch/thread_memory.h"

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
    space->state.first_thread = space->shared ? shared_memory_first_thread(space->shared) : 0;
    space->state.samples = space->fast->samples;
    fast_write_state(space);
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

static uintptr_t users_of(const struct fast_space *space, address_t thread_pointer)
{
    return (uintptr_t)map_get(&space->thread_pointers, thread_pointer);
}

static void set_thread_pointer(struct fast_space *space, struct fast_thread *thread,
                               address_t thread_pointer)
{
    address_t former = thread->thread_pointer;
    if (users_of(space, former) > 1)
        map_put(&space->thread_pointers, former, (void *)(users_of(space, former) - 1));
    else
        map_remove(&space->thread_pointers, former);
    if (thread_pointer)
        map_put(&space->thread_pointers, thread_pointer,
                (void *)(users_of(space, thread_pointer) + 1));
    thread->thread_pointer = thread_pointer;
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
    set_thread_pointer(task_fast_space(task), thread, thread_pointer);
    return thread_pointer != 0;
}

/* Another thread that has the same thread pointer: a child made by vfork or a bare clone, or one
 * that has ended, and whose stack the C library has used again. */
static struct task *find_twin(const struct task *task)
{
    if (users_of(task_fast_space(task), traced_task(task)->fast->thread_pointer) < 2)
        return NULL;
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
        set_thread_pointer(space, traced_task(twin)->fast, 0);
    }
    if (task->vforked_from || task->process->state == PROCESS_SILENT ||
        (!thread->memory && !(thread->memory = thread_memory_take(task))))
        return false;
    thread->binding = find_binding(space, thread->thread_pointer);
    if (!thread->binding)
        return false;
    traced_task(task)->is_busy = &thread->memory->shared->busy;
    space_must_write(space->target, thread->binding, &thread->thread_pointer, sizeof(address_t));
    point_binding(space, thread->binding, thread->memory->remote);
    return true;
}

void threads_end(struct task *task)
{
    struct traced_task *traced = traced_task(task);
    if (!traced->fast)
        return;
    unbind(task_fast_space(task), traced->fast);
    set_thread_pointer(task_fast_space(task), traced->fast, 0);
    if (traced->fast->memory)
        thread_memory_return(task);
    free(traced->fast);
    traced->fast = NULL;
    traced->is_busy = NULL;
}

void threads_note_stop(const struct task *task)
{
    const struct thread_memory *memory = task_thread_memory(task);
    if (memory)
        drain_wake_ring(&task_fast_space(task)->fast->drain, memory->ring);
}

bool threads_is_busy(const struct task *task)
{
    return traced_task(task)->is_busy && *traced_task(task)->is_busy;
}

enum verdict threads_settle(struct task *task)
{
    struct fast_thread *thread = traced_task(task)->fast;
    if (thread && thread->memory)
        thread->memory->shared->owes_stop = 0;

    /* A signal can be delivered only from this very stop, which a system call would end. */
    if (thread && thread->holds_signal)
        return signals_deliver_held(task);
    if (thread && thread->memory)
        thread_memory_relieve(task);
    return VERDICT_RESUME;
}
