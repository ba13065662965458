/* Where the decoder sends calls and events. */
#pragma once

#include "decode/call.h"

enum event_kind {
    EVENT_START,    /* `wall_ns` */
    EVENT_THREAD,   /* a thread is seen for the first time */
    EVENT_NAME,     /* `name` */
    EVENT_SIGNAL,   /* `code`, `pc`, `crash`, `origin` */
    EVENT_EXEC,     /* `former_thread` */
    EVENT_EXIT,     /* `code` is the wait status */
    EVENT_LOSS,     /* `count` */
    EVENT_BUCKET,   /* `count` calls of `probe` had durations in bucket `code`; only for --stats */
    EVENT_LEFT_OUT, /* `probe`, if `code` is 1; else it is back */
    EVENT_TOTALS,   /* `probe`, `totals`, `is_estimate` */
};

struct event {
    enum event_kind kind;
    uint32_t process, thread, former_thread;
    int code;
    uint64_t time_ns, wall_ns, count;
    address_t pc;
    const char *name;
    const struct decoded_probe *probe;
    struct record_totals totals;
    bool is_estimate;
    const struct record_crash *crash; /* NULL unless the signal is fatal */
    const struct call *origin;        /* with `crash`: has only its stack */
};

struct sink {
    /* NULL if the sink looks only at calls that have ended. The call stays where it is until it
     * has been given to `leave`. */
    void (*enter)(struct sink *self, struct call *call);

    /* Once for every call, however it ended. */
    void (*leave)(struct sink *self, struct call *call);

    void (*event)(struct sink *self, const struct event *event);

    /* Makes visible what has come. With `end_line`, other text is about to follow. May be NULL. */
    void (*flush)(struct sink *self, bool end_line);

    /* Writes what is left of a trace that ended at `end_ns`. May be NULL. */
    void (*finish)(struct sink *self, uint64_t end_ns);

    void (*free)(struct sink *self);

    bool needs_arguments; /* in `leave`; else a call's `entry` counts only in `enter` */
    bool needs_callers;
};

static inline void sink_enter(struct sink *sink, struct call *call)
{
    if (sink->enter)
        sink->enter(sink, call);
}

static inline void sink_flush(struct sink *sink, bool end_line)
{
    if (sink->flush)
        sink->flush(sink, end_line);
}

static inline void sink_finish(struct sink *sink, uint64_t end_ns)
{
    if (sink->finish)
        sink->finish(sink, end_ns);
}
