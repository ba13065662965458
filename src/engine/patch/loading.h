/* Finds a moment to get the agent, and a hook, into a process. They are loaded with dlopen, so that
 * every unwinder finds their tables, and stay for good. */
#pragma once

#include "engine/patch/state.h"

/* Decides whether the space can take the agent at all, and when to try. */
void loading_begin(struct fast_space *space);

/* A thread has hit the trap at the program's entry point. */
void loading_reach_start(struct fast_space *space, struct edit *edit);

/* If this stop of `task` may be a safe moment, queues a job that makes the agent ready. */
void loading_attempt(struct task *task);

/* Pauses a thread now and then, to find such a moment, or one to patch. Returns how soon to call it
 * again. */
uint64_t loading_kick(struct fast_space *space);

/* A thread is at the trap at `own_malloc`. */
void loading_reach_malloc(struct fast_space *space);
