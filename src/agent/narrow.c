#include "agent/quick.h"

static struct agent_open_call *find_own(const struct agent_thread *thread, uint64_t key)
{
    return open_call_search(thread->open_calls, agent_state.open_call_size, key, key);
}

static struct agent_open_call *outer_of(const struct agent_thread *thread,
                                        const struct agent_open_call *call)
{
    return call->outer > call->key && call->outer != NO_OPEN_CALL ? find_own(thread, call->outer)
                                                                  : NULL;
}

/* The tracer may be about to announce the call too, and does so only if `time` is still there. */
static bool announce(struct agent_thread *thread, struct agent_open_call *call,
                     const struct agent_caller *caller)
{
    uint64_t start = __atomic_exchange_n(&call->time, TIME_ANNOUNCED, __ATOMIC_ACQ_REL);
    if (start == TIME_ANNOUNCED)
        return true;
    const struct record *staged = open_call_record(call);
    size_t size = MIN(staged->size, narrow_room());
    struct record *record = agent_add_stack(thread, caller)
                                ? ring_reserve(thread, align_up(size, RECORD_ALIGNMENT))
                                : NULL;
    if (!record)
        return false;
    machine_copy(record, (address_t)staged, size);
    record->flags |= RECORD_LATE;
    record->time_ns = start;
    ring_add(thread, record, size - sizeof *record);
    return true;
}

/* The calls that `call` is inside come first, from the outermost on, so that it has its true depth.
 * A staged record has no use for its time, so that holds the way back. */
static void announce_outer(struct agent_thread *thread, struct agent_open_call *call)
{
    struct agent_open_call *at = call;
    for (struct agent_open_call *outer;
         (outer = outer_of(thread, at)) && AGENT_LOAD(outer->time) > TIME_ANNOUNCED; at = outer)
        open_call_record(outer)->time_ns = (address_t)at;
    for (; at != call; at = (struct agent_open_call *)open_call_record(at)->time_ns) {
        const struct record *staged = open_call_record(at);
        struct agent_caller caller = {staged->address, staged->frame, at->frame_pointer,
                                      staged->probe, at->app_frame};
        ring_finish(thread, announce(thread, at, &caller));
    }
}

static bool is_slow(const struct agent_open_call *call, uint64_t now)
{
    uint64_t start = AGENT_LOAD(call->time);
    return start == TIME_ANNOUNCED ||
           (!agent_state.wants_failed && now > start && now - start >= agent_state.least_time);
}

/* The thread has come to `key`, so it is no longer inside any call that has a lower or the same.
 * All that is known of their end is that they were open when the innermost began. */
static RARE void pass_over(struct agent_thread *thread, uint64_t key)
{
    uint64_t seen = 0;
    while (thread->innermost <= key) {
        uint64_t left = thread->innermost;
        struct agent_open_call *call = find_own(thread, left);
        thread->innermost = call && call->outer > left ? call->outer : NO_OPEN_CALL;
        if (!call)
            return;
        call->is_apart = true;
        uint64_t start = AGENT_LOAD(call->time);
        seen = start > TIME_ANNOUNCED ? MAX(seen, start) : seen;
        if (!is_slow(call, seen))
            continue;
        announce_outer(thread, call);
        const struct record *staged = open_call_record(call);
        struct agent_caller caller = {.pc = staged->address, .app_frame = WALK_NO_FRAME};
        ring_finish(thread, announce(thread, call, &caller));
        ring_send(thread, &(struct record){.kind = RECORD_LEFT,
                                           .flags = RECORD_LATE,
                                           .probe = staged->probe,
                                           .time_ns = seen,
                                           .frame = staged->frame});
    }
}

/* If the call cannot be staged, this records it and returns false. */
static bool stage(const struct event *event, struct agent_open_call *call)
{
    struct agent_thread *thread = event->thread;
    struct record *staged = open_call_record(call);
    const struct capture_plan *plan = event_plan(event);
    size_t room = narrow_room() - sizeof *staged;
    quick_header(event, CAPTURE_ENTRY, staged);
    bool has_clock = agent_state.clock != AGENT_CLOCK_NONE;
    if (has_clock && plan && plan->payload_max[CAPTURE_ENTRY] <= room) {
        staged->size =
            sizeof *staged + records_capture(event, CAPTURE_ENTRY, &call->kept, staged, room);
        return true;
    }

    /* The ring has room for a trial. */
    struct record *record = has_clock ? records_add_call(event, CAPTURE_ENTRY, &call->kept) : NULL;
    thread->written = thread->head;
    if (record && record_payload_size(record) <= room)
        return machine_copy(staged, (address_t)record, record->size);

    call->outer = thread->innermost;
    announce_outer(thread, call);
    record =
        records_add_context(event) ? records_add_call(event, CAPTURE_ENTRY, &call->kept) : NULL;
    if (record)
        record->time_ns = agent_time();
    ring_finish(thread, record);
    return false;
}

void narrow_enter(const struct event *event)
{
    if (event->thread->innermost <= event_key(event))
        pass_over(event->thread, event_key(event));
    struct agent_open_call *call = open_call_claim(event);
    if (!call) {
        records_enter(event);
        return;
    }
    uint64_t time = stage(event, call) ? agent_time() : TIME_ANNOUNCED;
    __atomic_store_n(&call->time, time, __ATOMIC_RELEASE);
    narrow_begin(event, call);
}

void narrow_leave(const struct event *event, uint64_t now)
{
    struct agent_thread *thread = event->thread;
    uint64_t key = event_key(event);
    if (thread->innermost < key)
        pass_over(thread, key - 1);
    struct agent_open_call *call = open_call_find(event);
    if (!call) {
        records_leave(event, NULL, now);
        return;
    }
    if (thread->innermost == key)
        thread->innermost = call->outer;

    struct agent_caller caller = event_caller(event);
    caller.frame_pointer = call->frame_pointer;
    caller.app_frame = call->app_frame;
    if (now - AGENT_LOAD(call->time) >= agent_state.least_time &&
        (!agent_state.wants_failed || quick_call_failed(event, &call->kept))) {
        if (!call->is_apart)
            announce_outer(thread, call);
        if (announce(thread, call, &caller))
            records_leave(event, call, now);
        else
            ring_finish(thread, false);
    } else if (__atomic_exchange_n(&call->time, 0, __ATOMIC_ACQ_REL) == TIME_ANNOUNCED) {
        records_leave(event, call, now);
    }
    open_call_release(call);
}
