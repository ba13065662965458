/* What the agent and the tracer share. Freestanding.
 *
 * A patched function jumps to a thunk, which has a `struct agent_site` in front of it, and calls
 * the agent. The agent only ever looks things up. For a stub or a thread's memory it goes to the
 * thunk's breakpoint, and the tracer either supplies that or records the call itself. For all else
 * it makes a request (thread.h). */
#pragma once

#include "agent/offsets.h"
#include "agent/thread.h"
#include "base/operand.h"
#include "runtime/runtime.h"

enum {
    AGENT_STUBS = STUB_COUNT,
    AGENT_STUB_SIZE = STUB_SIZE,
    AGENT_FIRST_STUBS = 1 << 11, /* that need no memory but the agent's own */
    AGENT_STUB_TABLES = 4,
    AGENT_BINDINGS = BINDING_COUNT,
    AGENT_PROBES = 32, /* how many places a search for a binding or a rule tries */
    AGENT_DEEPEST_CHAIN = 7,
    AGENT_VARIABLES = 16,
    AGENT_STATE_ROOM = 1 << 16, /* the largest page */
};

struct agent_site {
    address_t enter;      /* the trampoline */
    address_t go;         /* runs the function */
    address_t breakpoint; /* asks the tracer, with all registers as they were */

    /* Filled in before the site gets its first stub. */
    address_t plan;    /* or 0 */
    address_t details; /* a function's name, for a hook; or a struct agent_probe */
    int32_t errno_offset;
    uint32_t probe;
    uint32_t counter;
    uint32_t blind_counter; /* the same, or 0 if the caller decides whether a call counts */
};

/* A USDT probe. Only as many operands are there as it has. */
struct agent_probe {
    address_t next; /* the instruction after it */
    size_t operand_count;
    struct operand operands[CAPTURE_WORDS];
};

enum agent_stub_use {
    STUB_TRACED,
    STUB_UNTRACED,   /* calls from here are not selected */
    STUB_ENTRY_ONLY, /* they get one record, and do not go through the stub */
    STUB_PROBE,      /* the same, of a USDT probe */
};

/* The state of the stub with the same index. A stub stands in for one return address of one site.
 * Calls may be open in it for ever, so `return_to` and `origin` never change. */
struct agent_stub {
    address_t target;    /* the site's `go` */
    address_t origin;    /* the program's own return address */
    address_t return_to; /* that, or an outer stub if the call was a tail call */
    uint32_t epoch;
    uint16_t site_distance; /* from the site to `target` */
    uint8_t depth;          /* of outer stubs */
    uint8_t use;            /* enum agent_stub_use */
};

/* Stub 0 is never used. */
struct agent_stub_table {
    address_t bias;  /* plus twice the address of a stub's code, gives its struct agent_stub */
    address_t index; /* a hash table of uint16_t stub numbers, at most half full */
    uint32_t index_mask;
    uint32_t capacity;
    uint64_t reserved;
};

/* A full table is copied to a larger one. The old one stays, since a thread may be reading it. */
struct agent_stub_tables {
    uint8_t newest;
    struct agent_stub_table tables[AGENT_STUB_TABLES];
};

struct agent_binding {
    address_t thread_pointer;
    address_t thread; /* 0 once the thread has ended */
};

/* How to get from the frame that a return address is in, to its caller's. */
struct agent_rule {
    address_t pc;
    uint32_t epoch;
    int32_t cfa_offset;
    int32_t return_offset, frame_pointer_offset; /* from the CFA; the latter is 0 if not saved */
    uint8_t from_frame_pointer;                  /* else from the stack pointer */
    uint8_t is_outermost;
};

/* Its plan has one parameter, which gets `address`. */
struct agent_variable {
    address_t plan, address;
    uint32_t probe;
};

enum agent_clock {
    AGENT_CLOCK_COUNTER, /* the processor's */
    AGENT_CLOCK_VDSO,
    AGENT_CLOCK_NONE, /* the process may use neither; the tracer stamps records as it sees them */
};

enum agent_mode {
    AGENT_RECORDS, /* every call */
    AGENT_SUMS,    /* adds calls up in their counters */
    AGENT_NARROWS, /* records only the slow or the failed ones */
};

/* Each but the first two is code for the usual calls of one mode, timed by the counter. */
enum agent_path {
    PATH_INACTIVE,
    PATH_GENERAL,
    PATH_SUMS,
    PATH_STATISTICS,
    PATH_SLOW_CALLS,
    PATH_FAILED_CALLS,
    PATH_RECORDS,
};

enum { AGENT_SCALE_SHIFT = 20 };

/* It has pages of its own, which a fork wipes: a child has no rings, and may never be heard of. */
struct agent_state {
    uint32_t active;   /* enum agent_path */
    uint32_t confined; /* a seccomp filter may punish any system call */
    uint32_t clock;

    /* Stubs and rules serve new calls only if they are of this epoch, and see returns if they
     * are of this attachment. */
    uint32_t epoch, first_epoch;

    uint8_t samples; /* some counter may have a period */
    uint8_t mode;
    uint8_t wants_statistics; /* with AGENT_SUMS */
    uint8_t wants_failed;     /* with AGENT_NARROWS, as is `least_time` */
    uint64_t least_time;
    uint64_t ns_per_time; /* shifted left by AGENT_SCALE_SHIFT */
    uint32_t open_call_size;
    uint32_t backtrace_depth, app_depth;
    uint8_t shows_native; /* frames beside the application's */

    uint8_t drops;
    uint8_t exact_order;
    uint8_t released_cleanly; /* no thread uses the shared memory of the last attachment */
    address_t tracer_word;    /* a robust futex that the tracer holds */
    address_t first_thread;   /* where the address of the first struct agent_thread is */
    address_t vdso_clock;     /* clock_gettime */
    address_t hook;           /* struct ltrace_hook, or 0 */
    struct agent_variable label;

    uint32_t variable_count;
    struct agent_variable variables[AGENT_VARIABLES];
    char shared_name[32]; /* for memfd_create */
    struct interpreters interpreters;
};

static inline enum agent_path agent_path_for(const struct agent_state *state)
{
    if (state->clock != AGENT_CLOCK_COUNTER || state->hook)
        return PATH_GENERAL;
    if (state->mode == AGENT_SUMS)
        return state->wants_statistics ? PATH_STATISTICS : PATH_SUMS;
    if (state->mode == AGENT_NARROWS)
        return state->wants_failed ? PATH_FAILED_CALLS : PATH_SLOW_CALLS;
    return PATH_RECORDS;
}

/* The agent's tables, which are in private memory, so that a forked child has a copy. */
struct agent_tables {
    struct agent_stub_tables stubs;
    struct agent_binding bindings[AGENT_BINDINGS];
    struct agent_state last_state; /* as the tracer wrote it, for the next one */
    _Alignas(64) uint8_t
        first_stubs[AGENT_FIRST_STUBS * (sizeof(struct agent_stub) + 2 * sizeof(uint16_t))];
};

/* Instructions that may fault, and where to go on if they do; as distances from this entry. */
struct agent_fixup {
    int32_t start, end, resume;
};

static inline size_t agent_stub_home(address_t return_to, address_t target, size_t mask)
{
    return agent_home(return_to + 4 * target, mask + 1);
}
