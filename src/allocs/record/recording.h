/* Records the allocations of each traced process in a file of its own. */
#pragma once

#include "base/error.h"
#include "base/output.h"
#include "record/record.h"

struct allocs_recording;

/* The first process goes to the descriptor of `first`, which is the file `path` and stays the
 * caller's, and each later one to "PATH.PID". All files obey the `hold` of `first`. */
struct allocs_recording *allocs_recording_new(const char *path, const struct output *first,
                                              uint32_t stack_depth, struct reporter *reporter);
struct record_consumer *allocs_recording_consumer(struct allocs_recording *recording);

/* Marks the files as whole. Returns the first failure to write one. */
struct error *allocs_recording_finish(struct allocs_recording *recording, uint64_t end_ns);
void allocs_recording_free(struct allocs_recording *recording);
