/* Pairs calls with returns, and follows how they nest. Private to the decoder. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "decode/delays.h"
#include "decode/open_calls.h"
#include "decode/sink.h"

struct decoded_process {
    uint32_t id;
    struct open_calls calls;
    struct map locations; /* by address */
    VECTOR(struct decoded_thread *) threads;
};

struct decoded_thread {
    uint32_t id;
    struct decoded_process *process;
    size_t position; /* among the process's threads */
    struct call_link innermost, syscall;
    uint64_t last_ns; /* of its last call or return */
    uint64_t returned_ns;
    struct delays delays;

    /* For its next call or return. */
    VECTOR(struct stack_frame) stack;
    uint32_t app_size, app_shown; /* of `stack`, unless that is empty */
    struct buffer variables;
};

/* All zeroes, with a sink, is ready for use. */
struct pairing {
    struct sink *sink;
    struct map threads;      /* by id */
    struct open_call *spare; /* never freed before the end, so that a stale link can be told */
    uint64_t last_serial;
    size_t open_count, kept_bytes;
    struct call leaf;
};

/* Gives the call the backtrace that has come for it, if any. */
static inline void pairing_take_stack(struct decoded_thread *thread, struct call *call)
{
    call->stack = thread->stack.items;
    call->app_size = thread->stack.count ? thread->app_size : 0;
    call->app_shown = MIN(thread->app_shown, call->app_size);
    call->stack_size = thread->stack.count - call->app_size;
    thread->stack.count = 0;
}

void pairing_call(struct pairing *pairing, struct decoded_thread *thread,
                  const struct decoded_probe *probe, const struct record *record);
void pairing_return(struct pairing *pairing, struct decoded_thread *thread,
                    const struct record *record);
void pairing_left(struct pairing *pairing, struct decoded_thread *thread,
                  const struct record *record);

/* For a RECORD_FOUND. */
void pairing_found(struct pairing *pairing, struct decoded_thread *thread,
                   const struct decoded_probe *probe, const struct record *record);

/* A short cut for a function call without flags, stack or variables whose very next record is its
 * return. Returns false, having done nothing, if the call would abandon another. */
bool pairing_leaf(struct pairing *pairing, struct decoded_thread *thread,
                  const struct decoded_probe *probe, const struct record *entry,
                  const struct record *end);

void pairing_inherit(struct pairing *pairing, struct decoded_thread *child,
                     struct decoded_thread *parent);

/* Ends the thread's system call, and notes that the calls it is inside lasted until now. They
 * stay open, since a fiber may go on elsewhere. */
void pairing_stop_thread(struct pairing *pairing, struct decoded_thread *thread,
                         enum call_outcome outcome, uint64_t time_ns);

/* Ends all calls of a process, innermost first, but for `spared`. */
void pairing_stop_process(struct pairing *pairing, struct decoded_process *process,
                          const struct call *spared, enum call_outcome outcome, uint64_t time_ns);

void pairing_free(struct pairing *pairing);

/* The tracer has kept the thread stopped for this time. */
void pairing_delay(struct decoded_thread *thread, uint64_t start_ns, uint64_t end_ns);
