/* Keeps the program's signal handlers away from threads that are in the agent or a thunk. A handler
 * may look at its context, unwind, fork, or return only when our memory has gone to other uses. */
#pragma once

#include "engine/patch/state.h"

/* Deals with a signal that comes while a thread is in our code, and resumes the thread. Returns
 * false if it is to be delivered as usual. */
bool fast_intercept_signal(struct task *task, int signal);

/* At the agent's stop: delivers the signal that the thread holds, and resumes it. */
void fast_deliver_held_signal(struct task *task);

/* Gives a held signal back to a thread that will not come to that stop in time. */
void fast_resend_held_signal(struct task *task);
