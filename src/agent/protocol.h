/* What the agent and the tracer share. Freestanding.
 *
 * A patched function jumps to a thunk, which has a `struct agent_site` in front of it, and calls
 * the agent. The agent only ever looks things up: whatever it lacks, it goes to the thunk's
 * breakpoint for, and the tracer either supplies that or records the call itself. */
#pragma once

#include "capture/capture.h"

enum {
    AGENT_STUBS = 1 << 15,
    AGENT_STUB_SIZE = 32,
    AGENT_BINDINGS = 1 << 12,
    AGENT_RULES = 1 << 15,
    AGENT_PROBES = 32, /* how many places a search of one of these tables tries */
    AGENT_DEEPEST_CHAIN = 7,
    AGENT_VARIABLES = 16,
    AGENT_RING_OFFSET = 4096,   /* in a thread's block */
    AGENT_STATE_ROOM = 1 << 16, /* the largest page */
};

/* A ring holds records, aligned; where one does not fit before the end, this size says so. */
enum { RING_WRAPS = 0 };

/* The start of a thread's block of shared memory. Its ring follows, and then as many bytes of
 * counters if calls are only counted. */
struct agent_thread {
    /* While `busy` is set, the tracer holds back the
     * thread's signals, and sets `owes_stop` to be told when it may deliver them. So the agent is
     * never entered twice, and never left by a longjmp. */
    uint8_t busy;
    uint8_t owes_stop;
    uint32_t ring_size; /* a power of two */
    uint64_t head;      /* bytes published */
    uint64_t written;   /* bytes written */
    uint64_t tail_seen;
    uint64_t lost; /* calls */

    _Alignas(128) uint64_t tail; /* bytes consumed */
};

/* `time` is in the agent's clock, as it is in the records of a ring. */
struct agent_counter {
    uint64_t calls, time;
};

struct agent_site {
    address_t enter;      /* the trampoline */
    address_t go;         /* runs the function */
    address_t breakpoint; /* asks the tracer, with all registers as they were */

    /* Filled in before the site gets its first stub. */
    address_t plan; /* or 0 */
    address_t name; /* for a hook */
    int64_t errno_offset;
    uint32_t probe;
    uint32_t counter;
};

enum agent_stub_use {
    STUB_TRACED,
    STUB_UNTRACED,   /* calls from here are not selected */
    STUB_ENTRY_ONLY, /* they get one record, and do not go through the stub */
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

/* It has pages of its own, which a fork wipes: a child has no rings, and may never be heard of. */
struct agent_state {
    uint32_t active;
    uint32_t confined; /* a seccomp filter may punish any system call */
    uint32_t clock;

    /* Stubs and rules serve new calls only if they are of this epoch, and see returns if they
     * are of this attachment. */
    uint32_t epoch, first_epoch;

    uint8_t attachments; /* counts, and wraps */
    uint8_t counts_only;
    uint8_t drops;
    uint8_t exact_order;
    uint8_t released_cleanly; /* no thread uses the shared memory of the last attachment */
    uint32_t backtrace_depth;
    address_t tracer_word; /* a robust futex that the tracer holds */
    address_t vdso_clock;  /* clock_gettime */
    address_t hook;        /* struct ltrace_hook, or 0 */
    struct agent_variable label;

    uint32_t variable_count;
    struct agent_variable variables[AGENT_VARIABLES];
    char shared_name[32]; /* for memfd_create */
};

/* The agent's tables, which are in private memory, so that a forked child has a copy. */
struct agent_tables {
    struct agent_stub stubs[AGENT_STUBS];
    struct agent_binding bindings[AGENT_BINDINGS];
    struct agent_rule rules[AGENT_RULES];
    struct agent_state last_state; /* as the tracer wrote it, for the next one */
};

/* Instructions that may fault, and where to go on if they do; as distances from this entry. */
struct agent_fixup {
    int32_t start, end, resume;
};

/* Where the search for a key starts in a table of `size` entries. */
static inline size_t agent_home(address_t key, size_t size)
{
    return (size_t)(key * 0x9e3779b97f4a7c15U >> 40) & (size - 1);
}
