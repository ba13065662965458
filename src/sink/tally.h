/* Adds up calls by function, and by the keys of --by. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "sink/by_probe.h"
#include "sink/keys.h"
#include "sink/latency.h"
#include "sink/names.h"

/* Past either, calls with new keys share one row. */
enum { TALLY_MAX_KEYS = 10000, TALLY_MAX_KEY_BYTES = 16 << 20 };

enum column {
    COLUMN_TIME,
    COLUMN_AVERAGE,
    COLUMN_CALLS,
    COLUMN_NAME,
    /* Those of --stats. */
    COLUMN_SELF,
    COLUMN_FAILURES,
    COLUMN_MIN,
    COLUMN_P50,
    COLUMN_P99,
    COLUMN_MAX,
    COLUMN_COUNT,
};

/* As --sort spells it. */
const char *column_name(enum column column);

struct summary_options {
    bool stats, histogram, json;
    enum column sort;
    key_list keys;
    struct reporter *reporter; /* or NULL */
    struct reporter *adviser;  /* told if the times are mostly those of breakpoints; or NULL */
    bool moves_to_patches;     /* once breakpoints have cost a little */
};

struct row {
    const char *name; /* not escaped; NULL for the row of all further keys */
    bool is_syscall;
    const char *keys; /* as key_writer_add() writes them */
    uint64_t calls, time_ns, self_ns, failures;
    struct latency latency;   /* of the calls that returned, if it is wanted */
    bool is_estimate;         /* all but `calls` */
    uint32_t process, thread; /* each 0 unless it is among the keys */
    uint64_t rank;
};

struct tally {
    VECTOR(struct row *) rows;
    uint64_t lost;
    struct thread_names names;

    bool wants_latency;
    struct key_writer key_writer;
    by_probe plain_rows;
    struct name_map by_identity;
    struct row *rest;
    size_t key_count, key_bytes;
    struct buffer identity;
    struct arena arena;
};

void tally_init(struct tally *tally, struct summary_options *options,
                const struct display *display);
void tally_add_call(struct tally *tally, const struct call *call);
void tally_add_event(struct tally *tally, const struct event *event);

/* Orders `rows`: names upward, figures downward. */
void tally_sort(struct tally *tally, enum column column);

/* Whether a function has the name of this system call's row. */
bool tally_is_ambiguous(struct tally *tally, const struct row *row);

void tally_free(struct tally *tally);

uint64_t row_figure(const struct row *row, enum column column);
