/* Runs a live trace, as a supervisor and a tracer proper. */
#pragma once

#include "probe/config.h"
#include "record/record.h"

#include <signal.h>

/* What the records are for. One thread at a time uses it, and never the one that holds the program.
 */
struct trace_viewer {
    struct record_consumer *consumer;

    /* Says "ltrace: MESSAGE" on stderr, without breaking into a line of the trace. */
    struct reporter *reporter;

    /* Called once, when the tracees have ended or are free, unless tracing never began. Writes
     * what is left; an error makes the exit status 1. */
    struct error *(*finish)(struct trace_viewer *self, uint64_t end_ns);

    /* Sets the `written_ns` of its outputs. */
    void (*note_writes)(struct trace_viewer *self, uint64_t *written_ns);

    /* The viewer reads keys from the terminal, so the tracer must be its foreground group. */
    bool wants_terminal;
};

/* Forks, and returns in both processes, with a wait status that main is to end with. The viewer
 * is used in the child alone, which is the one that gets `*is_tracer` set. */
int trace_run(const struct trace_config *config, struct trace_viewer *viewer, bool *is_tracer);
