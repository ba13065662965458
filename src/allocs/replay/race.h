/* Replays a file under several allocators in turn, and keeps what each one cost. */
#pragma once

#include "allocs/replay/schedule.h"
#include "base/buffer.h"
#include "sink/latency.h"

enum { RACE_POINTS = 400, RACE_MAX_REPEATS = 1000, RACE_MAX_ENTRANTS = 64 };

/* The highest sample in each of RACE_POINTS equal spans of the recording's time, and the last. */
struct curve {
    struct curve_point {
        bool is_set;
        uint64_t highest, last;
    } points[RACE_POINTS];
};

struct entrant {
    const char *name;

    /* One for each repeat, in rising order. The dry run's share has been taken off. */
    uint64_t *times_ns, *peak_rss_bytes;

    uint64_t p99_ns;
    struct latency latency; /* of all repeats, with the clock's own cost */
    struct curve rss;       /* of the first repeat */
};

struct race {
    const char *path;
    unsigned repeats;
    bool touches;
    struct entrant *entrants;
    size_t entrant_count;

    /* Results. */
    struct footprint footprint;
    struct curve live;
    bool is_whole;
    uint64_t events_read;
    uint64_t duration_ns; /* of the recording */
    uint64_t dry_wall_ns; /* of a whole replay that calls no allocator */
};

/* `fd` is the file `race->path`. Call race_free() even after an error. */
struct error *race_run(struct race *race, int fd, struct reporter *reporter);
void race_free(struct race *race);

void race_write_table(const struct race *race, struct buffer *out);
void race_write_json(const struct race *race, struct buffer *out);
void race_write_plot(const struct race *race, struct buffer *out);
