/* The memory that each thread shares with the tracer. Freestanding. Times are in the agent's clock.
 */
#pragma once

#include "agent/offsets.h"
#include "capture/capture.h"

/* Where the search for a key starts in a table of `size` entries. */
static inline size_t agent_home(address_t key, size_t size)
{
    return (size_t)(key * (uint64_t)HASH_FACTOR >> HASH_SHIFT) & (size - 1);
}

/* A ring holds records, aligned; where one does not fit before the end, this size says so. */
enum { RING_WRAPS = 0 };

/* What a thread can ask of the tracer, by coming to the agent's stop while it is busy. */
enum agent_request {
    REQUEST_NONE,
    REQUEST_COUNTERS,   /* one for every probe so far */
    REQUEST_OPEN_CALLS, /* a larger table */
    REQUEST_RING,       /* a larger one */
    REQUEST_RULES,      /* for the backtrace from `caller`; or else that backtrace's record */
};

/* The frame that a call was made from. `stack` is 0 if that frame may be gone. */
struct agent_caller {
    address_t pc, stack, frame_pointer;
    uint32_t probe;     /* of the call */
    uint64_t app_frame; /* a walk's `innermost` */
};

struct agent_thread {
    /* While `busy` is set, the tracer holds back the thread's signals, and sets `owes_stop` to be
     * told when it may deliver them. So the agent is never entered twice, and never left by a
     * longjmp. */
    uint8_t busy;
    uint8_t owes_stop;
    uint8_t request; /* the tracer clears it */
    uint8_t refused; /* a bit for each request that is in vain */
    uint32_t counter_count;
    address_t counters;

    /* The table's address, plus the logarithm of its size. Other threads read it too. */
    address_t open_calls;
    address_t first_open_call; /* the same two, ready for the thread itself */
    uint64_t open_call_mask;
    uint64_t innermost;  /* the key of an open call, or NO_OPEN_CALL */
    uint64_t self_total; /* of all the calls that it has added up */
    address_t durations; /* AGENT_DURATIONS of struct agent_duration */

    address_t ring;
    uint32_t ring_size;  /* a power of two */
    uint32_t rule_count; /* the same */
    uint64_t head;       /* bytes published */
    uint64_t written;    /* bytes written */
    uint64_t tail_seen;
    uint64_t lost; /* calls */

    address_t rules;
    address_t known_stacks; /* AGENT_KNOWN_STACKS of struct agent_known_stack, or 0 */
    address_t app_frames;   /* struct agent_app_frames, or 0 */
    uint64_t random;
    struct agent_caller caller;
    address_t next; /* the memory of threads that have ended stays in this list */

    _Alignas(128) uint64_t tail; /* bytes consumed */
};

enum { AGENT_MAX_PERIOD = 1 << 15, AGENT_NEVER = UINT16_MAX };

/* One thread's calls of one probe. Counter 0 belongs to no probe. */
struct agent_counter {
    uint64_t calls;   /* that were recorded or timed */
    uint64_t skipped; /* that were only counted */
    uint64_t time;    /* during which at least one call was open */

    uint32_t countdown; /* so many more calls are skipped */
    uint16_t interval;  /* what `countdown` started from */
    uint16_t period;    /* the tracer's: one call in so many is timed, or AGENT_NEVER; 0 for all */

    /* Statistics. */
    int64_t self;
    uint64_t failures;
    uint64_t inverse_min, max;
};

enum { AGENT_DURATIONS = 1 << 10 };

/* A cache of the histograms' buckets. One that has to give way becomes a RECORD_BUCKET. */
struct agent_duration {
    uint32_t probe, bucket;
    uint64_t calls;
};

#define NO_OPEN_CALL UINT64_MAX

enum {
    OPEN_CALL_PROBES = 8,
    OPEN_CALL_SIZE_BITS = 63, /* of `open_calls` */
    TIME_ANNOUNCED = 1,       /* for `time`: the call's record has been sent */
};

/* What a call keeps until its return, which may be on another thread. Only as much of it as
 * `open_call_size` says is there. A call that never returns keeps its place until another has the
 * same key. */
struct agent_open_call {
    uint64_t key;  /* 0 if the place is free */
    uint64_t time; /* of its entry; 0 once it has returned */
    uint16_t stub;
    uint8_t is_apart; /* from the calls that its thread is inside */
    uint32_t weight;  /* how many calls it stands for in a sum */
    union {
        struct {
            uint64_t time_before, self_total_before;
        };
        struct {
            uint64_t outer; /* the key of the call that it is inside */
            address_t frame_pointer;
        };
    };
    uint64_t app_frame; /* the innermost at its entry, if its stack is to be read later */

    struct capture_kept kept;
    union {
        struct {
            uint64_t hook_data, hook_arguments[8];
        };
        uint64_t staged[1]; /* its RECORD_CALL, in case that is wanted */
    };
};

/* Lower for a deeper call. Tail calls share a frame, and `depth` tells them apart. */
static inline uint64_t open_call_key(address_t stack, unsigned depth)
{
    return stack * 8 - depth;
}

/* Where the search for a call starts. It is the same for tail calls, so the stack pointer tells. */
static inline size_t open_call_home(uint64_t key)
{
    return agent_home((key + 7) / 8, SIZE_MAX / 2 + 1);
}

/* One place in a thread's table, of which the calls have `size` bytes each. */
static inline struct agent_open_call *open_call_place(address_t table, size_t size, size_t number)
{
    size_t count = (size_t)1 << (table & OPEN_CALL_SIZE_BITS);
    return (struct agent_open_call *)((table & ~(address_t)OPEN_CALL_SIZE_BITS) +
                                      (number & (count - 1)) * size);
}

/* With key 0, finds a free place near `home`. NULL if there is none. */
static inline struct agent_open_call *open_call_search(address_t table, size_t size, uint64_t home,
                                                       uint64_t key)
{
    for (size_t attempt = 0; attempt < OPEN_CALL_PROBES; attempt++) {
        struct agent_open_call *call = open_call_place(table, size, open_call_home(home) + attempt);
        if (LIKELY(__atomic_load_n(&call->key, __ATOMIC_ACQUIRE) == key))
            return call;
    }
    return NULL;
}

static inline struct record *open_call_record(struct agent_open_call *call)
{
    return (struct record *)((uint8_t *)call + offsetof(struct agent_open_call, staged));
}

enum { AGENT_KNOWN_STACKS = 64, KNOWN_STACK_DEPTH = 64 };

/* What a backtrace was worked out from. */
struct agent_known_stack {
    struct agent_caller caller; /* `frame_pointer` is 0 if it did not matter */
    uint32_t epoch;
    uint32_t word_count;
    struct {
        address_t address;
        uint64_t value;
    } words[];
};

/* What a thread keeps for walking the application's stack. */
struct agent_app_frames {
    uint64_t named[2048][2];    /* frames whose names it has sent */
    uint64_t named_stacks[256]; /* the sums of the ids of stacks that have only such frames */
    address_t hint;
    uint64_t ids[];
};

static inline size_t known_stack_size(size_t depth)
{
    return sizeof(struct agent_known_stack) + 4 * depth * sizeof(uint64_t);
}
