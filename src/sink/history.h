/* The latest calls of each thread that were not kept, for --before. */
#pragma once

#include "base/map.h"
#include "decode/sink.h"

enum { HISTORY_MAX_LENGTH = 10000 };

/* All zeroes, with a length, is empty. */
struct history {
    size_t length;
    struct map threads;
};

/* Both take a call that has ended. The second passes on those that began just before it, but not
 * the call itself. */
void history_add(struct history *history, const struct call *call);
void history_replay(struct history *history, const struct call *call, struct sink *sink);

void history_replay_latest(struct history *history, uint32_t thread, struct sink *sink);

/* Forgets what a thread that has ended did. */
void history_forget(struct history *history, uint32_t thread);
void history_free(struct history *history);
