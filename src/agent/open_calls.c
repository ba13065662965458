/* Each thread has a table of the calls that it has begun, by stack pointer. Only that thread takes
 * places in it, so there is no atomic operation. */
#include "agent/agent.h"

/* The call that had the place will never return, which the decoder has to be told. */
static void abandon(struct agent_thread *thread, struct agent_open_call *call)
{
    if (agent_state.mode == AGENT_NARROWS &&
        __atomic_exchange_n(&call->time, 0, __ATOMIC_ACQ_REL) == TIME_ANNOUNCED)
        ring_send(thread, &(struct record){.kind = RECORD_LEFT,
                                           .flags = RECORD_LATE,
                                           .code = LEFT_FOR_GOOD,
                                           .probe = open_call_record(call)->probe,
                                           .frame = open_call_record(call)->frame});
}

struct agent_open_call *open_call_claim(const struct event *event)
{
    struct agent_open_call *call;
    while (UNLIKELY(!(call = open_call_first(event, true))))
        if (!agent_request(event->thread, REQUEST_OPEN_CALLS))
            return NULL;
    if (UNLIKELY(call->key))
        abandon(event->thread, call);
    open_call_take(call, event);
    return call;
}

static struct agent_open_call *find_in(struct agent_thread *thread, const struct event *event)
{
    uint64_t key = event_key(event);
    struct agent_open_call *call =
        open_call_search(AGENT_LOAD(thread->open_calls), agent_state.open_call_size, key, key);
    return call && call->stub == event->stub_number ? call : NULL;
}

/* A fiber may have begun the call on another thread. */
struct agent_open_call *open_call_find(const struct event *event)
{
    struct agent_open_call *call = open_call_first(event, false);
    if (LIKELY(call && call->stub == event->stub_number))
        return call;
    call = NULL;
    const address_t *link = (const address_t *)agent_state.first_thread;
    for (struct agent_thread *other; !call && (other = (struct agent_thread *)AGENT_LOAD(*link));
         link = &other->next)
        call = find_in(other, event);
    if (call)
        call->is_apart = true;
    return call;
}
