/* The memory that ltrace-allocs shares with a worker, the process in which an allocator runs.
 *
 * A batch is a sequence of rounds. In a round each thread does one slice of steps, and no step
 * depends on another thread's slice, so threads wait only at the end of a round. The worker sends
 * a byte on its socket when it is ready and after each batch, and gets one for each batch. */
#pragma once

#include "base/common.h"

enum {
    ROUND_STEPS = 32 << 10,
    BATCH_STEPS = 4 * ROUND_STEPS,
    BATCH_ROUNDS = 2048,
    BATCH_LANE_BITS = 12,
    BATCH_LANES = 1 << BATCH_LANE_BITS, /* threads at once */
    BATCH_SLICES = 4 * BATCH_LANES,
    BATCH_PAGE = 4096, /* one byte of each is touched */
};

enum step_kind {
    STEP_MALLOC,
    STEP_FREE,
    STEP_CALLOC,
    STEP_REALLOC,
    STEP_ALIGNED,
    STEP_NEW,
    STEP_DELETE,
    STEP_DELETE_SIZED,
};

struct step {
    uint64_t size : 48;
    uint64_t kind : 8;
    uint64_t alignment_log : 7;
    uint64_t is_timed : 1;
    uint32_t slot;       /* where the worker keeps the block's address */
    uint32_t kept_pages; /* that a realloc need not touch again */
};

struct slice {
    uint32_t lane; /* 0 is the main thread */
    uint32_t first_step, step_count;
    bool ends_thread;

    /* From the worker. Each timed step's duration replaces its size. */
    uint64_t cpu_ns, refusals;
};

struct round {
    uint32_t first_slice, slice_count;
    bool is_sampled;
    uint64_t time_ns, live_bytes; /* of the recording, at the end of the round */

    uint64_t rss_bytes; /* from the worker, if it is sampled */
};

enum worker_state {
    WORKER_WELL,
    WORKER_NOT_LOADED,
    WORKER_NOT_SERVING, /* `function` comes from `server` */
    WORKER_SYSTEM,      /* `function` failed with `error_number` */
};

struct batch {
    bool is_dry; /* no allocator is called, which measures all the rest */
    bool touches;
    uint32_t slot_limit, round_count, slice_count, step_count;

    /* From the worker. */
    enum worker_state state;
    int error_number;
    char function[32], server[4096];
    uint64_t peak_rss_bytes;

    struct round rounds[BATCH_ROUNDS];
    struct slice slices[BATCH_SLICES];
    struct step steps[BATCH_STEPS];
};
