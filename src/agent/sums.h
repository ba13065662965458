/* Adds calls up in their counters. */
#pragma once

#include "agent/quick.h"
#include "record/buckets.h"

/* For a counter that has a period: counts the call and returns 0 if it is not to be traced, and
 * else returns how many calls it stands for. */
uint32_t sums_sample(struct agent_thread *thread, struct agent_counter *counter);

/* NULL if the call cannot be added up, and is to be recorded. */
struct agent_open_call *sums_claim(const struct event *event, const struct agent_counter *counter);

void sums_enter(const struct event *event, struct agent_counter *counter,
                struct agent_open_call *call, uint32_t weight);
void sums_leave(const struct event *event, struct agent_open_call *call, uint64_t now);

/* The rest is what those are made of. */

static inline void sums_begin(const struct event *event, struct agent_counter *counter,
                              struct agent_open_call *call, uint32_t weight)
{
    counter->calls++;
    call->weight = weight;
    call->time_before = counter->time;
    call->self_total_before = event->thread->self_total;
}

/* The time of a recursive call covers what the calls inside it have added. */
static inline void sums_add_time(struct agent_counter *counter, const struct agent_open_call *call,
                                 uint64_t time)
{
    counter->time = MAX(counter->time, call->time_before + time * call->weight);
}

static inline uint32_t sums_bucket(uint64_t time)
{
    return bucket_of((uint64_t)((__uint128_t)time * agent_state.ns_per_time >> AGENT_SCALE_SHIFT));
}

static inline struct agent_duration *sums_bucket_place(const struct event *event, uint32_t bucket)
{
    enum { PROBE_STRIDE = 157 };
    return (struct agent_duration *)event->thread->durations +
           (event->site->probe * PROBE_STRIDE + bucket) % AGENT_DURATIONS;
}

/* A call's own time is its duration, less the own time of all calls that have ended meanwhile. */
static inline void sums_add_statistics(struct agent_thread *thread, struct agent_counter *counter,
                                       const struct agent_open_call *call, uint64_t time)
{
    uint64_t self = (time - (thread->self_total - call->self_total_before)) * call->weight;
    counter->self += (int64_t)self;
    thread->self_total += self;
    counter->inverse_min = MAX(counter->inverse_min, ~time);
    counter->max = MAX(counter->max, time);
}
