/* The code that runs inside a tracee. It has no C library, takes no lock, and touches no vector
 * register. */
#pragma once

#include "agent/ltrace-hook.h"
#include "agent/protocol.h"
#include "machine.h"

extern struct agent_state agent_state;
extern struct agent_tables agent_tables;

/* From the trampolines. Both return the thread if they have set its `busy`, else NULL. */
struct agent_thread *agent_enter(struct agent_frame *frame, const struct agent_site *site,
                                 address_t thread_pointer);
struct agent_thread *agent_leave(struct agent_frame *frame, address_t in_stub,
                                 address_t thread_pointer);

/* The tracer changes these while we run. */
#define AGENT_LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)

static inline bool agent_tracer_is_gone(void)
{
    enum { OWNER_DIED = 0x40000000 };
    return AGENT_LOAD(*(uint32_t *)agent_state.tracer_word) & OWNER_DIED;
}

/* The stub that `address` is in, or NULL. */
static inline const struct agent_stub *agent_stub_at(address_t address)
{
    uint64_t index = (address - (address_t)machine_stubs) / AGENT_STUB_SIZE;
    return index < AGENT_STUBS ? &agent_tables.stubs[index] : NULL;
}

/* One call or return that is being recorded. */
struct event {
    struct capture_run run;
    struct memory_reader memory;
    struct agent_frame *frame;
    const struct agent_site *site;
    const struct agent_stub *stub;
    struct agent_thread *thread;
    address_t thread_pointer;
};

/* ring.c */

/* Room for a record of at most `size` bytes, which is no more than a quarter of the ring. NULL if
 * the event is to be dropped. */
struct record *ring_reserve_slowly(struct agent_thread *thread, size_t size);

static inline struct record *ring_reserve(struct agent_thread *thread, size_t size)
{
    size_t offset = thread->written & (thread->ring_size - 1);
    if (UNLIKELY(offset + size > thread->ring_size ||
                 thread->written + size - thread->tail_seen > thread->ring_size))
        return ring_reserve_slowly(thread, size);
    return (struct record *)((uint8_t *)thread + AGENT_RING_OFFSET + offset);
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

/* memory.c */

size_t agent_read(struct memory_reader *memory, address_t from, void *to, size_t size);

/* open_calls.c: what a call keeps until its return, which may be on another thread. */

struct open_call {
    uint64_t key;
    const struct agent_stub *stub;
    uint64_t time;
    struct capture_kept kept;
    uint64_t hook_data, hook_arguments[8];
};

/* NULL if there is no room. */
struct open_call *open_call_claim(address_t stack, const struct agent_stub *stub);

/* NULL if it is not there. */
struct open_call *open_call_find(address_t stack, const struct agent_stub *stub);

static inline void open_call_release(struct open_call *call)
{
    __atomic_store_n(&call->key, 0, __ATOMIC_RELEASE);
}

/* backtrace.c */

/* Returns how many addresses it wrote, or 0 if a rule is missing. */
size_t agent_backtrace(const struct event *event, address_t *addresses, size_t room);

/* hook.c */

/* Fills `call`, and runs one of the hook's callbacks on it. Returns whether the function is to be
 * skipped. */
bool agent_run_hook(const struct event *event, enum capture_phase phase, struct open_call *open,
                    struct ltrace_call *call);

/* Makes the result and errno what the callback has asked for. */
void agent_apply_hook(const struct event *event, const struct ltrace_call *call);
