#include "engine/patch/slow_calls.h"

#include "base/clock.h"
#include "engine/patch/rules.h"
#include "engine/patch/thread_memory.h"

static const uint64_t watch_interval_ns = 2 * NS_PER_MS;

struct slow_call {
    struct agent_open_call *call;
    uint64_t start;
};

typedef VECTOR(struct slow_call) slow_call_list;

/* Innermost first. */
static void find_calls(const struct fast_space *space, const struct thread_memory *memory,
                       uint64_t latest_start, address_t stack, slow_call_list *found)
{
    for (uint64_t key = memory->shared->innermost, inner = 0; key > inner && key != NO_OPEN_CALL;) {
        struct agent_open_call *call = open_call_search(thread_memory_open_calls(memory),
                                                        space->state.open_call_size, key, key);
        uint64_t start = call ? __atomic_load_n(&call->time, __ATOMIC_ACQUIRE) : 0;
        if (!start)
            return;
        if (start != TIME_ANNOUNCED && start <= latest_start &&
            key + AGENT_DEEPEST_CHAIN >= open_call_key(stack, 0))
            VECTOR_PUSH(found, (struct slow_call){call, start});
        inner = key;
        key = call->outer;
    }
}

/* If the call returns meanwhile, this gives false. The agent then announces it, with a stack that
 * replaces ours. */
static bool announce(struct task *task, const struct slow_call *slow)
{
    struct fast_space *space = task_fast_space(task);
    struct drain *drain = &space->fast->drain;
    size_t room = space->state.open_call_size - offsetof(struct agent_open_call, staged);
    struct record *record = alloc_copy(open_call_record(slow->call), room);
    rules_record_stack(task,
                       &(struct agent_caller){record->address, record->frame,
                                              slow->call->frame_pointer, 0, slow->call->app_frame});
    recorder_deliver(&space->fast->core->recorder);

    uint64_t start = slow->start;
    bool is_ours = record->size >= sizeof *record && record->size <= room &&
                   record->kind == RECORD_CALL &&
                   __atomic_compare_exchange_n(&slow->call->time, &start, TIME_ANNOUNCED, false,
                                               __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
    if (is_ours) {
        record->flags |= RECORD_LATE;
        record->thread = (uint32_t)task->tid;
        record->time_ns = drain_time_ns(drain, start);
        drain_pass_on(drain, record);
    }
    free(record);
    return is_ours;
}

/* Announces those that have been open for `least`, and whose frames are no lower than `stack`. A
 * thread that is not busy reads its clock later than we have, and the agent's threshold is a little
 * lower than ours, so it does not drop a call that we announce. */
static void announce_all(struct task *task, uint64_t least, address_t stack, bool may_be_running)
{
    struct fast_space *space = task_fast_space(task);
    const struct thread_memory *memory = task_thread_memory(task);
    if (!memory || space->state.mode != AGENT_NARROWS || memory->shared->innermost == NO_OPEN_CALL)
        return;
    struct drain *drain = &space->fast->drain;
    const struct agent_thread *shared = memory->shared;
    uint64_t now = drain_now(drain);
    slow_call_list found = {0};
    find_calls(space, memory, least ? now - MIN(least, now) : UINT64_MAX, stack, &found);
    if (found.count && !may_be_running)
        drain_all(drain);
    if (!may_be_running ||
        (!__atomic_load_n(&shared->busy, __ATOMIC_ACQUIRE) &&
         __atomic_load_n(&shared->head, __ATOMIC_ACQUIRE) == memory->ring->tail)) {
        drain->is_paused = true; /* a call must come before its return, and right after its stack */
        while (found.count && announce(task, &found.items[found.count - 1]))
            found.count--;
        drain->is_paused = false;
    }
    VECTOR_FREE(&found);
}

void slow_calls_announce_last(struct task *task)
{
    const struct agent_state *state = &task_fast_space(task)->state;
    if (!state->wants_failed)
        announce_all(task, state->least_time, 0, false);
}

void slow_calls_announce_enclosing(struct task *task)
{
    announce_all(task, 0, registers_stack(&task->registers), false);
}

void slow_calls_leave(struct task *task, address_t stack)
{
    const struct fast_space *space = task_fast_space(task);
    const struct thread_memory *memory = task_thread_memory(task);
    if (!memory || space->state.mode != AGENT_NARROWS)
        return;
    slow_calls_announce_last(task);
    uint64_t key = memory->shared->innermost;
    while (key <= open_call_key(stack, 0)) {
        struct agent_open_call *call = open_call_search(thread_memory_open_calls(memory),
                                                        space->state.open_call_size, key, key);
        uint64_t outer = call ? call->outer : 0;
        if (call)
            call->is_apart = true;
        key = outer > key ? outer : NO_OPEN_CALL;
    }
    memory->shared->innermost = key;
}

void slow_calls_watch(struct fast *fast)
{
    const struct trace_digest *digest = &fast->core->config->digest;
    if (!digest->narrows || digest->failed || clock_now_ns() < fast->next_watch_ns)
        return;
    uint64_t least = drain_duration(&fast->drain, MAX(digest->least_ns, NS_PER_MS));
    MAP_EACH (entry, &fast->core->loop.tasks)
        announce_all(entry->value, least, 0, true);
    fast->next_watch_ns = clock_now_ns() + watch_interval_ns;
}
