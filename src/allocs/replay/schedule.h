/* Arranges events into rounds that threads can run without waiting for each other.
 *
 * A free of a block that another thread made in the same round moves to the next round. A round
 * ends before any order of its steps could hold more than a slack above the recorded live bytes. */
#pragma once

#include "allocs/format/reader.h"
#include "allocs/replay/batch.h"

/* What one pass learns for the next. */
struct footprint {
    uint64_t events; /* calls that are replayed */
    uint64_t peak_bytes, peak_event;
    uint32_t slot_limit, threads;
    bool has_aligned;
};

struct batch_runner {
    void (*run)(struct batch_runner *self);
};

struct schedule;

/* `earlier` is all zeroes in a first pass. */
struct schedule *schedule_new(struct batch *batch, struct batch_runner *runner,
                              const struct footprint *earlier);
void schedule_add(struct schedule *schedule, const struct allocs_event *events, size_t count,
                  uint32_t block_limit);

/* Runs what is left, and frees the schedule. */
struct footprint schedule_finish(struct schedule *schedule);
