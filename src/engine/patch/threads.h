/* Gives threads their rings. */
#pragma once

#include "engine/patch/state.h"

/* Gives the space new shared memory, in which no thread has a ring yet. */
void threads_reset(struct fast_space *space, struct task *task);

/* Lets the agent find a ring for this stopped thread; false if it cannot have one. */
bool threads_bind(struct task *task);

/* Passes on what is left in the thread's ring, and forgets it. */
void threads_end(struct task *task);

/* Is the thread in the middle of a record, or of a hook? */
bool threads_is_busy(const struct task *task);

/* At the agent's stop: delivers the deferred signal, or grows the ring. */
enum verdict threads_settle(struct task *task);

/* Call first at a trap or a signal. */
void threads_note_stop(const struct task *task);
