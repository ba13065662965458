/* The quick paths. Each handles the usual call of one mode in straight code, and leaves anything
 * unusual to the general path. There is no hook, so no thread is busy when it comes here.
 *
 * Reading the counter waits for the instructions before it. So it comes last at an entry and first
 * at a return, which lets the look-ups of a return and of the next entry overlap. */
#include "agent/sums.h"

enum { QUICK_RECORD_ROOM = 512 };

#define PATH static NEVER_INLINE struct agent_thread *

/* Fills in the event, and returns the call's counter; or NULL. */
static ALWAYS_INLINE struct agent_counter *usual_entry(struct event *event)
{
    if (UNLIKELY(!event_find_stub(event) || event->stub->use != STUB_TRACED))
        return NULL;
    struct agent_thread *thread = event->thread = agent_find_thread();
    if (UNLIKELY(!thread || event->site->counter >= thread->counter_count))
        return NULL;
    struct agent_counter *counter = (struct agent_counter *)thread->counters + event->site->counter;
    return LIKELY(!counter->period) ? counter : NULL;
}

static ALWAYS_INLINE bool usual_return(struct event *event, struct agent_frame *frame,
                                       address_t in_stub)
{
    return LIKELY(event_of_return(event, frame, in_stub) && (event->thread = agent_find_thread()));
}

static ALWAYS_INLINE struct agent_open_call *free_place(const struct event *event)
{
    struct agent_open_call *call = open_call_first(event, true);
    return LIKELY(call && !call->key) ? call : NULL;
}

static ALWAYS_INLINE struct agent_open_call *own_call(const struct event *event)
{
    struct agent_open_call *call = open_call_first(event, false);
    return LIKELY(call && call->stub == (uint16_t)event->stub_number && !call->is_apart) ? call
                                                                                         : NULL;
}

static ALWAYS_INLINE struct agent_thread *enter_sum(struct agent_frame *frame,
                                                    const struct agent_site *site, bool statistics)
{
    struct event event = {.frame = frame, .site = site};
    struct agent_counter *counter = usual_entry(&event);
    struct agent_open_call *call = counter ? free_place(&event) : NULL;
    if (UNLIKELY(!call || (statistics && records_keep_state(site))))
        return agent_enter_generally(frame, site);
    agent_set_busy(event.thread);
    open_call_take(call, &event);
    event_watch_return(&event);
    sums_begin(&event, counter, call, 1);
    call->time = machine_counter();
    return event.thread;
}

static ALWAYS_INLINE struct agent_thread *leave_sum(struct agent_frame *frame, address_t in_stub,
                                                    bool statistics)
{
    uint64_t now = machine_counter();
    struct event event;
    struct agent_open_call *call = usual_return(&event, frame, in_stub) ? own_call(&event) : NULL;
    if (UNLIKELY(!call || now < call->time))
        return agent_leave_generally(frame, in_stub, now);
    uint64_t time = now - call->time;
    struct agent_counter *counter =
        (struct agent_counter *)event.thread->counters + event.site->counter;
    uint32_t bucket = statistics ? sums_bucket(time) : 0;
    struct agent_duration *place = statistics ? sums_bucket_place(&event, bucket) : NULL;
    if (statistics && UNLIKELY(place->probe != event.site->probe || place->bucket != bucket ||
                               !quick_call_succeeded(&event)))
        return agent_leave_generally(frame, in_stub, now);

    agent_set_busy(event.thread);
    sums_add_time(counter, call, time);
    if (statistics) {
        sums_add_statistics(event.thread, counter, call, time);
        place->calls += call->weight;
    }
    open_call_release(call);
    return event.thread;
}

PATH enter_sums(struct agent_frame *frame, const struct agent_site *site)
{
    return enter_sum(frame, site, false);
}

PATH leave_sums(struct agent_frame *frame, address_t in_stub)
{
    return leave_sum(frame, in_stub, false);
}

PATH enter_statistics(struct agent_frame *frame, const struct agent_site *site)
{
    return enter_sum(frame, site, true);
}

PATH leave_statistics(struct agent_frame *frame, address_t in_stub)
{
    return leave_sum(frame, in_stub, true);
}

PATH enter_narrowed(struct agent_frame *frame, const struct agent_site *site)
{
    struct event event = {.frame = frame, .site = site};
    struct agent_counter *counter = usual_entry(&event);
    struct agent_open_call *call = counter ? free_place(&event) : NULL;
    if (UNLIKELY(!call || event.thread->innermost <= event_key(&event)))
        return agent_enter_generally(frame, site);
    agent_set_busy(event.thread);
    counter->calls++;
    if (UNLIKELY(!quick_record(&event, CAPTURE_ENTRY, open_call_record(call), narrow_room()))) {
        frame->destination = site->go;
        narrow_enter((struct event[]){event});
        return event.thread;
    }
    open_call_take(call, &event);
    narrow_begin(&event, call);
    __atomic_store_n(&call->time, machine_counter(), __ATOMIC_RELEASE);
    return event.thread;
}

static ALWAYS_INLINE struct agent_thread *leave_narrowed(struct agent_frame *frame,
                                                         address_t in_stub, bool by_time)
{
    struct event event;
    if (UNLIKELY(!usual_return(&event, frame, in_stub)))
        return agent_leave_generally(frame, in_stub, 0);
    agent_set_busy(event.thread); /* before the clock, for the sake of slow_calls.c */
    uint64_t now = by_time ? machine_counter() : 0;
    struct agent_open_call *call = own_call(&event);
    uint64_t start = call ? AGENT_LOAD(call->time) : TIME_ANNOUNCED;
    if (UNLIKELY(
            start == TIME_ANNOUNCED || event.thread->innermost != call->key ||
            (by_time ? now - start >= agent_state.least_time : !quick_call_succeeded(&event)))) {
        narrow_leave((struct event[]){event}, by_time ? now : machine_counter());
        return event.thread;
    }
    event.thread->innermost = call->outer;
    open_call_release(call);
    return event.thread;
}

PATH leave_slow_calls(struct agent_frame *frame, address_t in_stub)
{
    return leave_narrowed(frame, in_stub, true);
}

PATH leave_failed_calls(struct agent_frame *frame, address_t in_stub)
{
    return leave_narrowed(frame, in_stub, false);
}

static ALWAYS_INLINE struct record *try_record(const struct event *event, enum capture_phase phase)
{
    struct record *record = ring_try(event->thread, QUICK_RECORD_ROOM);
    return LIKELY(record && !records_keep_state(event->site) &&
                  quick_record(event, phase, record, QUICK_RECORD_ROOM))
               ? record
               : NULL;
}

static ALWAYS_INLINE void send_record(struct agent_thread *thread, struct record *record,
                                      uint64_t now)
{
    record->time_ns = now;
    ring_add(thread, record, record_payload_size(record));
    ring_publish(thread);
}

PATH enter_records(struct agent_frame *frame, const struct agent_site *site)
{
    struct event event = {.frame = frame, .site = site};
    struct agent_counter *counter = usual_entry(&event);
    if (UNLIKELY(!counter))
        return agent_enter_generally(frame, site);
    agent_set_busy(event.thread);
    counter->calls++;
    struct record *record = agent_state.backtrace_depth | agent_state.variable_count
                                ? NULL
                                : try_record(&event, CAPTURE_ENTRY);
    if (LIKELY(record)) {
        event_watch_return(&event);
        send_record(event.thread, record, machine_counter());
    } else {
        frame->destination = site->go;
        records_enter((struct event[]){event});
    }
    return event.thread;
}

PATH leave_records(struct agent_frame *frame, address_t in_stub)
{
    if (UNLIKELY(agent_state.exact_order))
        machine_counter_fence();
    uint64_t now = machine_counter();
    struct event event;
    if (UNLIKELY(!usual_return(&event, frame, in_stub) || records_keep_state(event.site)))
        return agent_leave_generally(frame, in_stub, now);
    agent_set_busy(event.thread);
    struct record *record = try_record(&event, CAPTURE_RETURN);
    if (LIKELY(record))
        send_record(event.thread, record, now);
    else
        records_leave((struct event[]){event}, NULL, now);
    return event.thread;
}

struct agent_thread *agent_enter(struct agent_frame *frame, const struct agent_site *site)
{
    uint32_t path = AGENT_LOAD(agent_state.active);
    if (LIKELY(path == PATH_SUMS))
        return enter_sums(frame, site);
    if (path == PATH_RECORDS)
        return enter_records(frame, site);
    if (path >= PATH_SLOW_CALLS)
        return enter_narrowed(frame, site);
    return path == PATH_STATISTICS ? enter_statistics(frame, site)
                                   : agent_enter_generally(frame, site);
}

struct agent_thread *agent_leave(struct agent_frame *frame, address_t in_stub)
{
    uint32_t path = AGENT_LOAD(agent_state.active);
    if (LIKELY(path == PATH_SUMS))
        return leave_sums(frame, in_stub);
    if (path == PATH_RECORDS)
        return leave_records(frame, in_stub);
    if (path == PATH_SLOW_CALLS)
        return leave_slow_calls(frame, in_stub);
    if (path == PATH_STATISTICS)
        return leave_statistics(frame, in_stub);
    return path == PATH_FAILED_CALLS ? leave_failed_calls(frame, in_stub)
                                     : agent_leave_generally(frame, in_stub, 0);
}
