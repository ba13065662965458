/* Carries records and messages from the engines' thread to the output thread, so that the thread
 * which holds the program does not wait for output.
 *
 * A launched command waits for its trace's reader, as it would for that of its own output. An
 * attached process, or any with --drop, waits only while the queue is full and the reader still
 * reads; once the reader has stopped, calls are lost, and counted. */
#pragma once

#include "tracer/trace.h"

enum { QUEUE_MAX_BYTES = 64 << 20 };

struct queue;

/* While `*leave` is set, nothing waits. */
struct queue *queue_new(const struct trace_config *config, struct trace_viewer *viewer,
                        const volatile sig_atomic_t *leave);
void queue_free(struct queue *queue);

/* For the engines' thread. */

struct record_consumer *queue_consumer(struct queue *queue);
struct reporter *queue_reporter(struct queue *queue);

/* From this time on, nothing waits either. */
void queue_set_deadline(struct queue *queue, uint64_t deadline_ns);

/* No record follows. Later messages go straight to the viewer, once queue_run() has returned. */
void queue_close(struct queue *queue);

/* For the output thread: passes all on to the viewer, until the queue is closed and empty. */
void queue_run(struct queue *queue);
