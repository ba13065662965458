/* The general path: handles any entry and return, as the mode asks. */
#include "agent/sums.h"

#include <time.h>

static _Alignas(AGENT_STATE_ROOM) union {
    struct agent_state state;
    uint8_t pages[AGENT_STATE_ROOM];
} state_pages;
extern struct agent_state agent_state __attribute__((alias("state_pages"), used));
__attribute__((used)) struct agent_tables agent_tables;

/* For the tracer, which finds things by name. */
#define EXPORT(name) __attribute__((visibility("default"), alias(name), used))
extern struct agent_state ltrace_agent_state EXPORT("state_pages");
extern struct agent_tables ltrace_agent_tables EXPORT("agent_tables");

NEVER_INLINE uint64_t agent_time_slowly(void)
{
    struct timespec now = {0};
    if (agent_state.clock == AGENT_CLOCK_VDSO)
        ((int (*)(clockid_t, struct timespec *))agent_state.vdso_clock)(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool tracer_listens(void)
{
    return AGENT_LOAD(agent_state.active) && !agent_tracer_is_gone();
}

RARE bool agent_request(struct agent_thread *thread, enum agent_request request)
{
    if (thread->refused >> request & 1 || !tracer_listens())
        return false;
    thread->request = (uint8_t)request;
    machine_stop();
    bool answered = !thread->request;
    thread->request = REQUEST_NONE;
    return answered && !(thread->refused >> request & 1);
}

RARE void agent_hand_over(struct agent_frame *frame, const struct agent_site *site)
{
    frame->destination = tracer_listens() ? site->breakpoint : site->go;
}

static void enter(const struct event *event, struct agent_counter *counter, uint32_t weight)
{
    bool returns = event->stub->use == STUB_TRACED;
    if (event->stub->use == STUB_PROBE) {
        usdt_fire(event, counter);
        return;
    }
    if (agent_state.hook && returns) {
        hook_enter(event, counter);
        return;
    }
    bool sums = agent_state.mode == AGENT_SUMS;
    struct agent_open_call *call = sums && returns ? sums_claim(event, counter) : NULL;
    counter->calls += !sums;
    if (call) {
        event_watch_return(event);
        sums_enter(event, counter, call, weight);
    } else if (agent_state.mode == AGENT_NARROWS && returns) {
        narrow_enter(event);
    } else {
        records_enter(event);
    }
}

NEVER_INLINE struct agent_thread *agent_enter_generally(struct agent_frame *frame,
                                                        const struct agent_site *site)
{
    frame->destination = site->go;
    if (!AGENT_LOAD(agent_state.active))
        return NULL;
    struct event event = {.frame = frame, .site = site, .thread = agent_find_thread()};
    struct agent_thread *thread = event.thread;
    if (thread && thread->busy) /* called by a hook */
        return NULL;
    bool has_stub = event_find_stub(&event);
    if (has_stub && event.stub->use == STUB_UNTRACED)
        return NULL;
    if (!thread || (!has_stub && !site->blind_counter)) {
        agent_hand_over(frame, site);
        return NULL;
    }

    agent_set_busy(thread);
    struct agent_counter *counter = agent_counter(thread, site);
    uint32_t weight = counter->period ? sums_sample(thread, counter) : 1;
    if (weight && has_stub)
        enter(&event, counter, weight);
    else if (weight)
        agent_hand_over(frame, site);
    return thread;
}

static void leave(const struct event *event, uint64_t now)
{
    bool sums = agent_state.mode == AGENT_SUMS;
    struct agent_open_call *call =
        sums || records_keep_state(event->site) ? open_call_find(event) : NULL;
    if (sums && call)
        sums_leave(event, call, now);
    else
        records_leave(event, call, now);
    if (call)
        open_call_release(call);
}

NEVER_INLINE struct agent_thread *agent_leave_generally(struct agent_frame *frame,
                                                        address_t in_stub, uint64_t now)
{
    struct event event;
    if (!event_of_return(&event, frame, in_stub) || !AGENT_LOAD(agent_state.active))
        return NULL;
    event.thread = agent_find_thread();
    if (!event.thread || event.thread->busy)
        return NULL;

    agent_set_busy(event.thread); /* before the clock, which may be a traced function of the vDSO */
    if (!now && agent_state.exact_order)
        machine_counter_fence();
    now = now ? now : agent_time();
    if (agent_state.hook)
        hook_leave(&event, now);
    else if (agent_state.mode == AGENT_NARROWS)
        narrow_leave(&event, now);
    else
        leave(&event, now);
    return event.thread;
}
