/* A worker, from outside: a fresh process whose malloc is one allocator. */
#pragma once

#include "allocs/replay/batch.h"
#include "base/error.h"

#include <sys/types.h>

struct child {
    const char *allocator;
    struct batch *batch;
    pid_t pid;
    int socket;
};

/* `allocator` is "glibc", a path or a soname; NULL makes a dry run. Refuses a library that does
 * not serve malloc. Call child_stop() even after an error. */
struct error *child_start(struct child *child, const char *allocator, bool touches);

/* Sets the worker to run `child->batch`, which is the worker's until child_await() returns. */
struct error *child_begin(struct child *child);
struct error *child_await(struct child *child);
void child_stop(struct child *child);
