/* Finding the stops of many threads. The kernel walks through all tracees for each waitpid(-1), so
 * the threads that are likely to have stopped are asked by id, and the others only so often that
 * this takes a small part of the time. */
#pragma once

#include "base/map.h"
#include "sysdeps/stops.h"

enum { CROWD_SIZE = 64, CROWD_LIKELY = 8 };

struct crowd {
    pid_t likely[CROWD_LIKELY]; /* or 0 */
    size_t oldest;
    uint64_t next_sweep_ns;
    bool has_swept; /* the last collection has missed nothing */
};

/* `tid` may be 0. */
void crowd_expect(struct crowd *crowd, pid_t tid);

/* `tasks` is keyed by thread id. */
void crowd_collect(struct crowd *crowd, const struct map *tasks, struct stop_queue *stops);

/* Like stops_sleep(), after a collection. */
void crowd_sleep(struct crowd *crowd, uint64_t most_ns);
