/* Everything after the record, put together as the options say. */
#pragma once

#include "cli/options.h"
#include "tracer/trace.h"

struct view;

/* Opens the output, and completes the options that depend on it. `options` must outlive it. */
struct error *view_open(struct options *options, struct view **opened);
void view_free(struct view *view);

struct record_consumer *view_consumer(struct view *view);

/* For a live trace. */
struct trace_viewer *view_viewer(struct view *view);

/* For a saved trace: records are missing here. */
void view_break(struct view *view);

/* Writes what is left of a trace that ended at `end_ns`, or at its last record if that is later. */
struct error *view_finish(struct view *view, uint64_t end_ns);

/* The `say` of a reporter for the times when no line of a trace can be open. */
void view_say_plainly(struct reporter *reporter, const char *message);
