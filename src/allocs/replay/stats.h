/* What the events of a file add up to. */
#pragma once

#include "allocs/format/reader.h"
#include "base/buffer.h"

enum {
    STATS_SIZES = 48, /* 0 holds size 0, 1 size 1, and N the sizes up to 2^(N-1) */
    STATS_LIFETIMES =
        9, /* 0 holds those below 100 us, and each later one reaches 10 times as far */
    STATS_SHORTEST_NS = 100000,
};

struct holding {
    uint64_t blocks, bytes;
};

struct site_stats {
    struct holding live, at_peak;
    uint64_t peak_number; /* `at_peak` is still `live` unless this is the latest peak's */
};

/* All zeroes is empty. */
struct stats {
    struct {
        uint64_t calls, failures, bytes;
    } functions[ALLOCS_FUNCTIONS];
    uint64_t sizes[STATS_SIZES], lifetimes[STATS_LIFETIMES];
    uint64_t events, threads, earlier_frees, null_frees, cross_thread_frees;
    struct holding live, peak, unseen, at_exec;
    uint64_t peak_time_ns, peak_number;

    struct block_stats *blocks;
    struct site_stats *sites; /* by stack */
    uint32_t *serials;        /* by thread, whose numbers come again; 0 if it is not running */
    size_t block_capacity, site_capacity, thread_capacity;
};

void stats_add(struct stats *stats, const struct allocs_event *events, size_t count,
               const struct allocs_facts *facts);
struct holding stats_site_at_peak(const struct stats *stats, uint32_t stack);
void stats_free(struct stats *stats);

struct stats_report {
    const struct stats *stats;
    const struct allocs_reader *reader;
    size_t top; /* how many sites */
    bool is_whole;
};

void stats_write_text(const struct stats_report *report, struct buffer *out);
void stats_write_json(const struct stats_report *report, struct buffer *out);
