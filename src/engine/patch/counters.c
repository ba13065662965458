#include "engine/patch/counters.h"

#include "base/clock.h"
#include "engine/patch/shared.h"
#include "engine/patch/thread_memory.h"

/* Counter 0 belongs to no probe, so `counted` has the one after it first. */
static uint32_t index_of(struct fast *fast, uint32_t probe_id)
{
    uintptr_t index = (uintptr_t)map_get(&fast->counters, probe_id);
    if (!index) {
        VECTOR_PUSH(&fast->counted, (struct counted_probe){.id = probe_id});
        map_put(&fast->counters, probe_id, (void *)(index = fast->counted.count));
    }
    return (uint32_t)index;
}

uint32_t counters_index(struct fast *fast, const struct probe *probe)
{
    return index_of(fast, probe->id);
}

static volatile struct agent_counter *counter_at(const struct thread_memory *memory, size_t index)
{
    return (struct agent_counter *)memory->counters->local + index;
}

static size_t counters_in_use(const struct fast *fast, const struct thread_memory *memory)
{
    return MIN(fast->counted.count + 1, memory->counter_count);
}

/* The agent may be writing `countdown`, but only for a hot probe, whose countdown soon ends. */
void counters_set_period(struct fast *fast, uint32_t probe_id, unsigned period)
{
    uint32_t index = index_of(fast, probe_id);
    period = period == AGENT_NEVER ? period : period > 1 ? MIN(period, AGENT_MAX_PERIOD) : 0;
    fast->counted.items[index - 1].period = (uint16_t)period;
    fast->samples |= period != 0;
    VECTOR_EACH (each, &fast->spaces) {
        struct fast_space *space = *each;
        for (struct thread_memory *memory = space->newest_memory; memory; memory = memory->older) {
            if (index < memory->counter_count) {
                volatile struct agent_counter *counter = counter_at(memory, index);
                counter->period = (uint16_t)period;
                counter->interval -= MIN(counter->countdown, counter->interval);
                counter->countdown = 0;
            }
        }
        if (space->state.active && space->state.samples != fast->samples) {
            space->state.samples = fast->samples;
            fast_write_state(space);
        }
    }
}

void counters_apply_periods(const struct fast *fast, struct thread_memory *memory)
{
    for (size_t index = 1; fast->samples && index < counters_in_use(fast, memory); index++)
        counter_at(memory, index)->period = fast->counted.items[index - 1].period;
}

bool counters_next(const struct task *task, size_t *cursor, struct probe_calls *calls)
{
    const struct thread_memory *memory = task_thread_memory(task);
    const struct fast *fast = memory ? task_fast_space(task)->fast : NULL;
    while (memory && ++*cursor < counters_in_use(fast, memory)) {
        const volatile struct agent_counter *counter = counter_at(memory, *cursor);
        *calls = (struct probe_calls){fast->counted.items[*cursor - 1].id, counter->calls,
                                      counter->skipped};
        if (calls->traced || calls->skipped)
            return true;
    }
    return false;
}

static void send_buckets(struct drain *drain, const struct thread_memory *memory)
{
    const struct agent_duration *durations = memory->durations->local;
    for (size_t i = 0; i < AGENT_DURATIONS; i++)
        if (durations[i].calls)
            drain_pass_on(drain, &(struct record){.size = sizeof(struct record),
                                                  .kind = RECORD_BUCKET,
                                                  .code = (uint16_t)durations[i].bucket,
                                                  .thread = memory->ring->tid,
                                                  .probe = durations[i].probe,
                                                  .frame = durations[i].calls});
}

/* As the agent has scaled the durations of the histogram. */
static uint64_t scaled(const struct fast_space *space, uint64_t time)
{
    return (uint64_t)((__uint128_t)time * space->state.ns_per_time >> AGENT_SCALE_SHIFT);
}

static struct record_totals totals_of(struct fast_space *space, const struct thread_memory *memory,
                                      const struct agent_counter *counter)
{
    struct drain *drain = &space->fast->drain;
    struct record_totals totals = {.calls = counter->calls + counter->skipped,
                                   .duration_ns = drain_duration_ns(drain, counter->time)};
    if (counter->skipped) /* an estimate may be too high, most of all for a recursive function */
        totals.duration_ns = MIN(totals.duration_ns, clock_now_ns() - memory->ring->since_ns);
    if (!counter->inverse_min)
        return totals;
    totals.self_ns =
        MIN(drain_duration_ns(drain, (uint64_t)MAX(counter->self, 0)), totals.duration_ns);
    totals.failures = MIN(counter->failures, totals.calls);
    totals.min_ns = scaled(space, ~counter->inverse_min);
    totals.max_ns = scaled(space, counter->max);
    totals.has_statistics = true;
    return totals;
}

void counters_send_totals(struct fast_space *space, const struct thread_memory *memory)
{
    struct fast *fast = space->fast;
    size_t count = counters_in_use(fast, memory);
    bool any_skipped = false;
    for (size_t index = 1; index < count; index++)
        any_skipped |= counter_at(memory, index)->skipped != 0;
    if (memory->durations)
        send_buckets(&fast->drain, memory);

    for (size_t index = 1; index < count; index++) {
        struct agent_counter counter = *counter_at(memory, index);
        if (!counter.calls && !counter.skipped && !counter.time)
            continue;
        struct record_totals totals = totals_of(space, memory, &counter);
        /* A function's own time is what the estimates for its callees leave. */
        bool is_estimate = counter.skipped || (any_skipped && counter.inverse_min &&
                                               (uint64_t)counter.self != counter.time);
        struct record *record =
            (void *)buffer_reserve(&fast->drain.copy, sizeof *record + sizeof totals);
        *record = (struct record){.size = sizeof *record + sizeof totals,
                                  .kind = RECORD_TOTALS,
                                  .flags = is_estimate ? RECORD_ESTIMATE : 0,
                                  .thread = memory->ring->tid,
                                  .probe = fast->counted.items[index - 1].id};
        memcpy(record->payload, &totals, sizeof totals);
        drain_pass_on(&fast->drain, record);
    }
}
