#include "agent/sums.h"

/* A fixed interval could fall in step with a loop of the program. */
static void restart_countdown(struct agent_thread *thread, struct agent_counter *counter)
{
    enum { UNTIMED_INTERVAL = 1024 };
    uint32_t period = AGENT_LOAD(counter->period);
    thread->random = thread->random * 6364136223846793005U + 1442695040888963407U;
    uint64_t choices = period ? 2 * period - 1 : 0;
    counter->interval = period == AGENT_NEVER ? 0 : (thread->random >> 32) * choices >> 32;
    counter->countdown = period == AGENT_NEVER ? UNTIMED_INTERVAL : counter->interval;
}

uint32_t sums_sample(struct agent_thread *thread, struct agent_counter *counter)
{
    uint32_t weight = 0, countdown = AGENT_LOAD(counter->countdown);
    if (countdown) {
        counter->countdown = countdown - 1;
    } else {
        weight = counter->period == AGENT_NEVER ? 0 : counter->interval + 1U;
        restart_countdown(thread, counter);
    }
    counter->skipped += !weight;
    return weight;
}

struct agent_open_call *sums_claim(const struct event *event, const struct agent_counter *counter)
{
    return (address_t)counter != event->thread->counters ? open_call_claim(event) : NULL;
}

void sums_enter(const struct event *event, struct agent_counter *counter,
                struct agent_open_call *call, uint32_t weight)
{
    const struct capture_plan *plan = event_plan(event);
    if (plan && plan->kept_count) /* whether it fails may depend on its arguments */
        records_capture(event, CAPTURE_ENTRY, &call->kept, &(struct record){0}, 0);
    sums_begin(event, counter, call, weight);
    call->time = agent_time();
}

static void add_to_bucket(const struct event *event, uint32_t bucket, uint32_t weight)
{
    struct agent_duration *place = sums_bucket_place(event, bucket);
    if (place->probe != event->site->probe || place->bucket != bucket) {
        if (place->calls)
            ring_send(event->thread, &(struct record){.kind = RECORD_BUCKET,
                                                      .code = (uint16_t)place->bucket,
                                                      .probe = place->probe,
                                                      .frame = place->calls});
        *place = (struct agent_duration){event->site->probe, bucket, 0};
    }
    place->calls += weight;
}

void sums_leave(const struct event *event, struct agent_open_call *call, uint64_t now)
{
    struct agent_counter *counter = agent_counter(event->thread, event->site);
    uint64_t time = now - MIN(call->time, now);
    if (call->is_apart) {
        call->time_before = counter->time;
        call->self_total_before = event->thread->self_total;
    }
    sums_add_time(counter, call, time);
    if (!agent_state.wants_statistics || !call->weight)
        return;
    sums_add_statistics(event->thread, counter, call, time);
    add_to_bucket(event, sums_bucket(time), call->weight);
    counter->failures += quick_call_failed(event, &call->kept) ? call->weight : 0;
}
