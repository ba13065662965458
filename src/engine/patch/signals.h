/* Keeps the program's signal handlers away from threads that are in the agent or a thunk. A handler
 * may look at its context, unwind, fork, or return only when our memory has gone to other uses. */
#pragma once

#include "engine/patch/state.h"

/* Deals with a signal that comes while a thread is in our code. */
enum verdict signals_intercept(struct task *task);

/* At the agent's stop, for a thread that holds a signal. */
enum verdict signals_deliver_held(struct task *task);

/* Gives a held signal back to a thread that will not come to that stop in time. */
void signals_resend_held(struct task *task);
