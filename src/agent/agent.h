/* The code that runs inside a tracee. It has no C library, takes no lock, and touches no vector
 * register. */
#pragma once

#include "agent/ltrace-hook.h"
#include "agent/protocol.h"
#include "machine.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define RARE __attribute__((noinline, cold))

/* The tracer changes these while we run. */
#define AGENT_LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)

/* paths.c */

/* From the trampolines. Both return the thread if they have set its `busy`, else NULL. */
struct agent_thread *agent_enter(struct agent_frame *frame, const struct agent_site *site);
struct agent_thread *agent_leave(struct agent_frame *frame, address_t in_stub);

/* agent.c */

extern MACHINE_HIDDEN struct agent_state agent_state;
extern MACHINE_HIDDEN struct agent_tables agent_tables;

/* The same two, for any call in any mode. `now` is 0 if the clock has not been read. */
struct agent_thread *agent_enter_generally(struct agent_frame *frame,
                                           const struct agent_site *site);
struct agent_thread *agent_leave_generally(struct agent_frame *frame, address_t in_stub,
                                           uint64_t now);

/* Stops the thread for the tracer. Returns whether that has done as asked. */
bool agent_request(struct agent_thread *thread, enum agent_request request);

/* Leaves a call to the thunk's breakpoint. */
void agent_hand_over(struct agent_frame *frame, const struct agent_site *site);

uint64_t agent_time_slowly(void);

static inline uint64_t agent_time(void)
{
    return LIKELY(agent_state.clock == AGENT_CLOCK_COUNTER) ? machine_counter()
                                                            : agent_time_slowly();
}

static inline bool agent_tracer_is_gone(void)
{
    enum { OWNER_DIED = 0x40000000 };
    return AGENT_LOAD(*(uint32_t *)agent_state.tracer_word) & OWNER_DIED;
}

static inline const struct agent_stub_table *agent_stub_table(void)
{
    return &agent_tables.stubs.tables[AGENT_LOAD(agent_tables.stubs.newest)];
}

static inline address_t agent_stub_code(size_t number)
{
    return (address_t)machine_stubs + number * AGENT_STUB_SIZE;
}

static inline const struct agent_stub *agent_stub(const struct agent_stub_table *table,
                                                  size_t number)
{
    return (const struct agent_stub *)(table->bias + 2 * agent_stub_code(number));
}

/* Counter 0 if there is no room for the site's. */
static inline struct agent_counter *agent_counter(struct agent_thread *thread,
                                                  const struct agent_site *site)
{
    bool has_room =
        LIKELY(site->counter < thread->counter_count) || agent_request(thread, REQUEST_COUNTERS);
    return (struct agent_counter *)thread->counters + (has_room ? site->counter : 0);
}

/* One entry or return. */
struct event {
    struct agent_frame *frame;
    const struct agent_site *site;
    const struct agent_stub *stub;
    struct agent_thread *thread;
    size_t stub_number;
};

/* NULL if the thread has no memory yet. */
static inline struct agent_thread *agent_find_thread(void)
{
    address_t thread_pointer = machine_thread_pointer();
    size_t at = agent_home(thread_pointer, AGENT_BINDINGS);
    for (size_t tries = 0; tries < AGENT_PROBES; tries++, at = (at + 1) % AGENT_BINDINGS)
        if (LIKELY(AGENT_LOAD(agent_tables.bindings[at].thread_pointer) == thread_pointer))
            return (struct agent_thread *)AGENT_LOAD(agent_tables.bindings[at].thread);
    return NULL;
}

static inline void agent_set_busy(struct agent_thread *thread)
{
    thread->busy = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* At an entry. */
static inline bool event_find_stub(struct event *event)
{
    const struct agent_stub_table *table = agent_stub_table();
    const uint16_t *index = (const uint16_t *)table->index;
    address_t return_to = event->frame->return_address, target = event->site->go;
    for (size_t at = agent_stub_home(return_to, target, table->index_mask);;
         at = (at + 1) & table->index_mask) {
        event->stub_number = AGENT_LOAD(index[at]);
        const struct agent_stub *stub = event->stub = agent_stub(table, event->stub_number);
        if (LIKELY(stub->return_to == return_to && stub->target == target))
            return AGENT_LOAD(stub->epoch) == agent_state.epoch;
        if (!event->stub_number)
            return false;
    }
}

/* At a return: lets that go on to the caller, and fills in all but the thread. False if the call is
 * from an earlier attachment. */
static inline bool event_of_return(struct event *event, struct agent_frame *frame,
                                   address_t in_stub)
{
    event->frame = frame;
    event->stub_number = (in_stub - (address_t)machine_stubs) / AGENT_STUB_SIZE;
    const struct agent_stub *stub = event->stub =
        agent_stub(agent_stub_table(), event->stub_number);
    event->site = (const void *)(stub->target - stub->site_distance);
    frame->return_address = stub->return_to;
    return stub->epoch >= agent_state.first_epoch;
}

static inline const struct capture_plan *event_plan(const struct event *event)
{
    return (const struct capture_plan *)event->site->plan;
}

static inline uint64_t event_key(const struct event *event)
{
    return open_call_key(event->frame->registers.stack, event->stub->depth);
}

static inline struct agent_caller event_caller(const struct event *event)
{
    return (struct agent_caller){event->stub->origin, event->frame->registers.stack,
                                 event->frame->frame_pointer, event->site->probe, WALK_FROM_TOP};
}

/* Makes the call go through its stub, so that its return is seen. */
static inline void event_watch_return(const struct event *event)
{
    machine_call_through(event->frame, agent_stub_code(event->stub_number), event->site->go);
}

/* NULL if it is not known where the thread's errno is. */
static inline int *event_errno(const struct event *event)
{
    int32_t offset = event->site->errno_offset;
    return offset ? (int *)(machine_thread_pointer() + (uint64_t)offset) : NULL;
}

/* ring.c */

/* Room for a record of at most `size` bytes, which is no more than a quarter of the ring. NULL if
 * the event is to be dropped. */
struct record *ring_reserve_slowly(struct agent_thread *thread, size_t size);

/* The same, but NULL unless the room is there at once. */
static inline struct record *ring_try(struct agent_thread *thread, size_t size)
{
    size_t offset = thread->written & (thread->ring_size - 1);
    if (UNLIKELY(offset + size > thread->ring_size ||
                 thread->written + size - thread->tail_seen > thread->ring_size))
        return NULL;
    return (struct record *)(thread->ring + offset);
}

static inline struct record *ring_reserve(struct agent_thread *thread, size_t size)
{
    struct record *record = ring_try(thread, size);
    return LIKELY(record) ? record : ring_reserve_slowly(thread, size);
}

static inline void ring_add(struct agent_thread *thread, struct record *record, size_t payload_size)
{
    record->size = (uint32_t)(sizeof *record + payload_size);
    thread->written += align_up(sizeof *record + payload_size, RECORD_ALIGNMENT);
}

static inline void ring_publish(struct agent_thread *thread)
{
    __atomic_store_n(&thread->head, thread->written, __ATOMIC_RELEASE);
}

/* Publishes an event's records if they are `complete`, and else counts its call as lost. */
void ring_finish(struct agent_thread *thread, bool complete);

/* Adds and publishes a record without a payload. */
void ring_send(struct agent_thread *thread, const struct record *header);

/* app_frames.c */

/* Leaves the ids in the thread's struct agent_app_frames, and returns how many; SIZE_MAX if the
 * ring had no room for a name. */
size_t app_frames_walk(struct agent_thread *thread, uint64_t innermost);

/* Its mark, or WALK_NO_FRAME. */
uint64_t app_frames_innermost(struct agent_thread *thread);

/* memory.c */

enum { AGENT_PAGE = 4096, AGENT_KNOWN_PAGES = 1 << 15 };

/* For each place, the rest of the number of a page that has been readable, plus 1. */
extern MACHINE_HIDDEN uint32_t agent_known_pages[AGENT_KNOWN_PAGES];

static inline uint32_t *agent_page_place(address_t address)
{
    return &agent_known_pages[address / AGENT_PAGE % AGENT_KNOWN_PAGES];
}

/* The top bits, which a pointer may have a tag in, are folded in. */
static inline uint32_t agent_page_tag(address_t address)
{
    uint64_t rest = address / AGENT_PAGE / AGENT_KNOWN_PAGES;
    return (uint32_t)(rest ^ rest >> 32 << 21) + 1;
}

static inline bool agent_page_is_known(address_t address)
{
    return *agent_page_place(address) == agent_page_tag(address);
}

size_t agent_read(struct memory_reader *memory, address_t from, void *to, size_t size);

/* records.c: the general way to make records. Those that return a bool give false, and those that
 * return a record NULL, if the ring has no room. */

/* Runs the site's plan into `record`, which has `room` for a payload. Returns the size of that. */
size_t records_capture(const struct event *event, enum capture_phase phase,
                       struct capture_kept *kept, struct record *record, size_t room);

/* Adds a call or a return, whose time is yet to be set. */
struct record *records_add_call(const struct event *event, enum capture_phase phase,
                                struct capture_kept *kept);
bool records_add_variable(const struct event *event, const struct agent_variable *variable,
                          address_t address);

/* Adds what comes before a call: its stack and the variables. */
bool records_add_context(const struct event *event);

/* Whether the site's calls need a struct agent_open_call to be recorded. */
static inline bool records_keep_state(const struct agent_site *site)
{
    const struct capture_plan *plan = (const void *)site->plan;
    return agent_state.hook || (plan && plan->kept_count);
}

void records_enter(const struct event *event);
void records_leave(const struct event *event, struct agent_open_call *call, uint64_t now);

/* open_calls.c */

/* NULL if there is no room. */
struct agent_open_call *open_call_claim(const struct event *event);

/* NULL if it is not there. */
struct agent_open_call *open_call_find(const struct event *event);

/* The first place in the thread's own table that has the event's key, or with `or_free` none. A
 * call takes the first place that it can have, so it is found before any abandoned twin. */
static ALWAYS_INLINE struct agent_open_call *open_call_first(const struct event *event,
                                                             bool or_free)
{
    const struct agent_thread *thread = event->thread;
    uint64_t key = event_key(event);
    size_t at = agent_home(event->frame->registers.stack, SIZE_MAX / 2 + 1);
    for (size_t end = at + OPEN_CALL_PROBES; at != end; at++) {
        struct agent_open_call *call =
            (void *)(thread->first_open_call +
                     (at & thread->open_call_mask) * agent_state.open_call_size);
        uint64_t found = AGENT_LOAD(call->key);
        if (LIKELY((or_free && !found) || found == key))
            return call;
    }
    return NULL;
}

static inline void open_call_take(struct agent_open_call *call, const struct event *event)
{
    call->key = event_key(event);
    call->stub = (uint16_t)event->stub_number;
    call->is_apart = false;
}

static inline void open_call_release(struct agent_open_call *call)
{
    __atomic_store_n(&call->time, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&call->key, 0, __ATOMIC_RELEASE);
}

/* narrow.c: records only the slow or the failed calls. A call's record is staged in its struct
 * agent_open_call, and announced when it turns out to be wanted: at its return, when the thread
 * jumps out of it, or by the tracer while it is still open. */

void narrow_enter(const struct event *event);
void narrow_leave(const struct event *event, uint64_t now);

static inline size_t narrow_room(void)
{
    return agent_state.open_call_size - offsetof(struct agent_open_call, staged);
}

/* Makes a call that has been staged the thread's innermost. */
static inline void narrow_begin(const struct event *event, struct agent_open_call *call)
{
    call->outer = event->thread->innermost;
    call->frame_pointer = event->frame->frame_pointer;
    if (UNLIKELY(agent_state.app_depth))
        call->app_frame =
            agent_state.interpreters.count ? app_frames_innermost(event->thread) : WALK_NO_FRAME;
    event->thread->innermost = call->key;
    event_watch_return(event);
}

/* backtrace.c */

/* Adds the records of a call's stack, at its entry or at its return. */
bool agent_add_stack(struct agent_thread *thread, const struct agent_caller *caller);

/* usdt.c */

/* From the trampoline, like agent_enter(). */
struct agent_thread *agent_fire(struct agent_probe_frame *saved, const struct agent_site *site);

void usdt_fire(const struct event *event, struct agent_counter *counter);

/* hook.c */

void hook_enter(const struct event *event, struct agent_counter *counter);
void hook_leave(const struct event *event, uint64_t now);
