/* Runs a live trace, as a supervisor and a tracer proper. */
#pragma once

#include "probe/config.h"
#include "record/record.h"

#include <signal.h>

/* Nonzero from a request to detach until the tracees are free: the `hold` of every output. */
extern volatile sig_atomic_t trace_leaving;

/* What the records are for. */
struct trace_viewer {
    struct record_consumer *consumer;

    /* Says "ltrace: MESSAGE" on stderr, without breaking into a line of the trace. */
    struct reporter *reporter;

    /* Called once, when the tracees have ended or are free, unless tracing never began. Writes
     * what is left; an error makes the exit status 1. */
    struct error *(*finish)(struct trace_viewer *self);

    /* The viewer reads keys from the terminal, so the tracer must be its foreground group. */
    bool wants_terminal;
};

/* Forks, and returns in both processes, with a wait status that main is to end with. The viewer
 * is used in the child alone, which is the one that gets `*is_tracer` set. */
int trace_run(const struct trace_config *config, struct trace_viewer *viewer, bool *is_tracer);
