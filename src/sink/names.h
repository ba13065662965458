/* The latest name of each thread. A process has that of its first thread. All zeroes is empty. */
#pragma once

#include "base/map.h"
#include "decode/sink.h"

struct thread_names {
    struct map by_id;
};

void thread_names_note(struct thread_names *names, const struct event *event);

/* "" if it is not known. */
const char *thread_names_get(const struct thread_names *names, uint32_t id);

void thread_names_free(struct thread_names *names);
