/* Gets the agent, and a hook, into a process. They are loaded with dlopen, so that every unwinder
 * finds their tables, and stay for good. */
#pragma once

#include "engine/patch/state.h"

/* Decides whether the space can take the agent at all, and when to try. */
void loading_begin(struct fast_space *space);

/* Loads the agent if this stop of `task` is a safe moment, and makes it ready. */
void loading_attempt(struct task *task);

/* Stops a thread now and then, to find such a moment. Returns how soon to call it again. */
uint64_t loading_kick(struct fast_space *space);

/* Copies a probe's plan into the tracee; 0 if it has none, or there is no room. */
address_t loading_copy_plan(struct task *task, const struct probe *probe);

/* Makes the agent's state fit the modules, after they have changed. */
void loading_refresh(struct task *task);
