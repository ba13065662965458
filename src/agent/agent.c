/* Records calls and returns. */
#include "agent/agent.h"

#include <time.h>

static _Alignas(AGENT_STATE_ROOM) union {
    struct agent_state state;
    uint8_t pages[AGENT_STATE_ROOM];
} state_pages;
extern struct agent_state agent_state __attribute__((alias("state_pages")));
struct agent_tables agent_tables;

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* For the tracer, which finds things by name. */
#define EXPORT(name) __attribute__((visibility("default"), alias(name), used))
extern struct agent_state ltrace_agent_state EXPORT("state_pages");
extern struct agent_tables ltrace_agent_tables EXPORT("agent_tables");

static __attribute__((noinline)) uint64_t time_slowly(void)
{
    struct timespec now = {0};
    if (agent_state.clock == AGENT_CLOCK_VDSO)
        ((int (*)(clockid_t, struct timespec *))agent_state.vdso_clock)(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline uint64_t agent_time(void)
{
    return LIKELY(agent_state.clock == AGENT_CLOCK_COUNTER) ? machine_counter() : time_slowly();
}

static inline struct agent_thread *find_thread(address_t thread_pointer)
{
    size_t at = agent_home(thread_pointer, AGENT_BINDINGS);
    for (size_t tries = 0; tries < AGENT_PROBES; tries++, at = (at + 1) % AGENT_BINDINGS)
        if (LIKELY(AGENT_LOAD(agent_tables.bindings[at].thread_pointer) == thread_pointer))
            return (struct agent_thread *)AGENT_LOAD(agent_tables.bindings[at].thread);
    return NULL;
}

static inline const struct agent_stub *find_stub(address_t return_to, address_t target)
{
    size_t at = agent_home(return_to, AGENT_STUBS);
    for (size_t tries = 0; tries < AGENT_PROBES; tries++, at = (at + 1) % AGENT_STUBS) {
        const struct agent_stub *stub = &agent_tables.stubs[at];
        if (LIKELY(AGENT_LOAD(stub->epoch) == agent_state.epoch && stub->return_to == return_to &&
                   stub->target == target))
            return stub;
    }
    return NULL;
}

static inline void set_busy(struct agent_thread *thread)
{
    thread->busy = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

static inline struct agent_counter *counter_of(struct agent_thread *thread,
                                               const struct agent_site *site)
{
    struct agent_counter *counters =
        (void *)((uint8_t *)thread + AGENT_RING_OFFSET + thread->ring_size);
    return agent_state.counts_only && site->counter < thread->ring_size / sizeof *counters
               ? &counters[site->counter]
               : NULL;
}

static int read_errno(struct capture_run *run)
{
    const struct event *event = CONTAINER_OF(run, struct event, run);
    int number = 0;
    if (event->site->errno_offset)
        machine_copy(&number, event->thread_pointer + (uint64_t)event->site->errno_offset,
                     sizeof number);
    return number;
}

static inline void event_init(struct event *event, struct agent_frame *frame,
                              const struct agent_site *site, const struct agent_stub *stub,
                              struct agent_thread *thread, address_t thread_pointer)
{
    event->run.memory = &event->memory;
    event->run.read_errno = read_errno;
    event->memory.read = agent_read;
    event->frame = frame;
    event->site = site;
    event->stub = stub;
    event->thread = thread;
    event->thread_pointer = thread_pointer;
}

/* Adds a record of which the plan gives the payload. Returns it, or NULL if it was dropped. */
static ALWAYS_INLINE struct record *add_captured(struct event *event,
                                                 const struct capture_plan *plan,
                                                 enum capture_phase phase, uint8_t kind,
                                                 uint32_t probe)
{
    struct agent_thread *thread = event->thread;
    size_t room = plan ? MIN(plan->payload_max[phase], thread->ring_size / 8) : 0;
    struct record *record = ring_reserve(thread, sizeof *record + align_up(room, RECORD_ALIGNMENT));
    if (UNLIKELY(!record))
        return NULL;
    *record = (struct record){.kind = kind,
                              .probe = probe,
                              .frame = event->frame->registers.stack,
                              .address = event->stub->origin};
    size_t size = 0;
    if (plan) {
        event->run.payload = record->payload;
        event->run.room = room;
        size = capture_execute(plan, phase, &event->run);
        if (UNLIKELY(event->run.failed)) {
            record->flags = RECORD_FAILED;
            record->code = event->run.error_number;
        }
    }
    ring_add(thread, record, size);
    return record;
}

static bool add_variable(struct event *event, const struct agent_variable *variable,
                         address_t address)
{
    struct capture_registers registers;
    struct capture_kept kept;
    registers.words[0] = address;
    event->run.registers = &registers;
    event->run.kept = &kept;
    bool added = add_captured(event, address ? (const void *)variable->plan : NULL, CAPTURE_ENTRY,
                              RECORD_VARIABLE, variable->probe);
    event->run.registers = NULL;
    event->run.kept = NULL;
    return added;
}

enum outcome { RECORDED, DROPPED, ASK_TRACER, SKIPPED };

static enum outcome add_backtrace(struct event *event)
{
    size_t depth =
        MIN(agent_state.backtrace_depth, event->thread->ring_size / 8 / sizeof(address_t));
    struct record *record = ring_reserve(event->thread, sizeof *record + depth * sizeof(address_t));
    if (!record)
        return DROPPED;
    size_t count = agent_backtrace(event, (address_t *)record->payload, depth);
    if (!count)
        return ASK_TRACER;
    *record = (struct record){.kind = RECORD_BACKTRACE};
    ring_add(event->thread, record, count * sizeof(address_t));
    return RECORDED;
}

static ALWAYS_INLINE struct record *add_call(struct event *event, enum capture_phase phase,
                                             struct capture_kept *kept)
{
    const struct capture_plan *plan = (const void *)event->site->plan;
    struct capture_registers *registers = &event->frame->registers;
    if (plan && UNLIKELY(plan->needs[phase]))
        machine_save_vectors(registers, plan->needs[phase] & CAPTURE_NEEDS_EXTENDED);
    event->run.registers = registers;
    event->run.kept = kept;
    /* Without what it has kept, a return shows no values. */
    return add_captured(event, plan && (kept || !plan->kept_count) ? plan : NULL, phase,
                        phase == CAPTURE_ENTRY ? RECORD_CALL : RECORD_RETURN, event->site->probe);
}

static ALWAYS_INLINE bool record_entry(struct event *event, struct open_call *open)
{
    struct agent_counter *counter = counter_of(event->thread, event->site);
    if (counter && open) {
        counter->calls++;
        open->time = agent_time();
        return true;
    }
    struct record *record = add_call(event, CAPTURE_ENTRY, open ? &open->kept : NULL);
    if (UNLIKELY(!record))
        return false;
    record->flags = event->stub->depth ? RECORD_TAIL_CALL : 0;
    record->time_ns = agent_time();
    if (open)
        open->time = 0;
    return true;
}

static ALWAYS_INLINE bool record_return(struct event *event, struct open_call *open, uint64_t now)
{
    /* A fiber may have begun as a record, on a thread with fewer counters. */
    struct agent_counter *counter = counter_of(event->thread, event->site);
    if (counter && open && open->time) {
        counter->time += now - MIN(open->time, now);
        return true;
    }
    struct record *record = add_call(event, CAPTURE_RETURN, open ? &open->kept : NULL);
    if (LIKELY(record))
        record->time_ns = now;
    return record;
}

static inline void finish(struct agent_thread *thread, bool complete)
{
    if (LIKELY(complete)) {
        if (thread->written != thread->head)
            ring_publish(thread);
    } else {
        thread->written = thread->head;
        __atomic_store_n(&thread->lost, thread->lost + 1, __ATOMIC_RELAXED);
    }
}

static bool add_label(struct event *event, const struct ltrace_call *call)
{
    return agent_state.counts_only || !call->label[0] ||
           add_variable(event, &agent_state.label, (address_t)call->label);
}

/* The function is run, or skipped, whether or not there is room to say so. */
static __attribute__((noinline)) enum outcome enter_hooked(struct event *event,
                                                           struct open_call *open, bool has_room)
{
    struct ltrace_call call;
    bool skips = agent_run_hook(event, CAPTURE_ENTRY, open, &call);
    bool complete = has_room && add_label(event, &call) && record_entry(event, open);
    if (skips) {
        agent_apply_hook(event, &call);
        complete = complete && record_return(event, open, agent_time());
    }
    finish(event->thread, complete);
    return skips ? SKIPPED : RECORDED;
}

static __attribute__((noinline)) enum outcome add_context(struct event *event)
{
    enum outcome outcome = agent_state.backtrace_depth ? add_backtrace(event) : RECORDED;
    for (size_t i = 0; outcome == RECORDED && i < agent_state.variable_count; i++)
        if (!add_variable(event, &agent_state.variables[i], agent_state.variables[i].address))
            outcome = DROPPED;
    return outcome;
}

static inline bool keeps_state(const struct agent_site *site)
{
    const struct capture_plan *plan = (const void *)site->plan;
    return agent_state.counts_only || agent_state.hook || (plan && plan->kept_count);
}

static ALWAYS_INLINE enum outcome enter(struct event *event)
{
    struct open_call *open = NULL;
    if (keeps_state(event->site) &&
        UNLIKELY(!(open = open_call_claim(event->frame->registers.stack, event->stub))))
        return ASK_TRACER;
    enum outcome outcome = RECORDED;
    if (UNLIKELY(agent_state.backtrace_depth | agent_state.variable_count))
        outcome = add_context(event);

    if (UNLIKELY(outcome == ASK_TRACER)) {
        event->thread->written = event->thread->head;
    } else if (UNLIKELY(agent_state.hook)) {
        outcome = enter_hooked(event, open, outcome == RECORDED);
    } else {
        if (UNLIKELY(outcome == RECORDED && !record_entry(event, open)))
            outcome = DROPPED;
        finish(event->thread, outcome == RECORDED);
    }
    if (UNLIKELY(outcome != RECORDED) && open)
        open_call_release(open);
    return outcome;
}

static ALWAYS_INLINE void enter_only(struct event *event)
{
    struct record *record = add_call(event, CAPTURE_ENTRY, NULL);
    if (LIKELY(record)) {
        record->flags = RECORD_NO_RETURN | (event->stub->depth ? RECORD_TAIL_CALL : 0);
        record->time_ns = agent_time();
    }
    finish(event->thread, record);
}

static address_t ask_tracer(const struct agent_site *site)
{
    return AGENT_LOAD(agent_state.active) && !agent_tracer_is_gone() ? site->breakpoint : site->go;
}

struct agent_thread *agent_enter(struct agent_frame *frame, const struct agent_site *site,
                                 address_t thread_pointer)
{
    frame->destination = site->go;
    if (UNLIKELY(!AGENT_LOAD(agent_state.active)))
        return NULL;
    struct agent_thread *thread = find_thread(thread_pointer);
    if (UNLIKELY(thread && thread->busy)) /* called by a hook */
        return NULL;
    const struct agent_stub *stub = find_stub(frame->return_address, site->go);
    if (UNLIKELY(stub && stub->use == STUB_UNTRACED))
        return NULL;
    if (UNLIKELY(!thread || !stub)) {
        frame->destination = ask_tracer(site);
        return NULL;
    }

    set_busy(thread);
    struct event event;
    event_init(&event, frame, site, stub, thread, thread_pointer);
    if (stub->use == STUB_ENTRY_ONLY) {
        enter_only(&event);
        return thread;
    }
    enum outcome outcome = enter(&event);
    if (LIKELY(outcome == RECORDED))
        frame->destination =
            (address_t)machine_stubs + (size_t)(stub - agent_tables.stubs) * AGENT_STUB_SIZE;
    else if (outcome == ASK_TRACER)
        frame->destination = ask_tracer(site);
    else if (outcome == SKIPPED)
        frame->destination = (address_t)machine_return;
    return thread;
}

static __attribute__((noinline)) bool leave_hooked(struct event *event, struct open_call *open)
{
    struct ltrace_call call;
    agent_run_hook(event, CAPTURE_RETURN, open, &call);
    agent_apply_hook(event, &call);
    return add_label(event, &call);
}

struct agent_thread *agent_leave(struct agent_frame *frame, address_t in_stub,
                                 address_t thread_pointer)
{
    const struct agent_stub *stub = agent_stub_at(in_stub);
    if (UNLIKELY(!AGENT_LOAD(agent_state.active) || stub->epoch < agent_state.first_epoch))
        return NULL;
    struct agent_thread *thread = find_thread(thread_pointer);
    if (UNLIKELY(!thread || thread->busy))
        return NULL;

    set_busy(thread); /* before the clock, which may be a traced function of the vDSO */
    if (agent_state.exact_order)
        machine_counter_fence();
    uint64_t now = agent_time();
    const struct agent_site *site = (const void *)(stub->target - stub->site_distance);
    struct event event;
    event_init(&event, frame, site, stub, thread, thread_pointer);
    struct open_call *open =
        keeps_state(site) ? open_call_find(frame->registers.stack, stub) : NULL;
    bool complete = LIKELY(!agent_state.hook) || !open || leave_hooked(&event, open);
    finish(thread, complete && record_return(&event, open, now));
    if (open)
        open_call_release(open);
    return thread;
}
