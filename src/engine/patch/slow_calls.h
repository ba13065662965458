/* While the agent keeps only slow calls, it has no reason to send one that is still open. Those are
 * announced from here, once they are slow enough: their stacks may be gone when the trace ends. */
#pragma once

#include "engine/patch/state.h"

/* For a thread that has ended, or is no longer traced. */
void slow_calls_announce_last(struct task *task);

/* For a thread at a trap, whose call the other engine will record: all that it is inside. */
void slow_calls_announce_enclosing(struct task *task);

/* For a thread at a trap, which is about to jump out of its calls up to the frame `stack`. */
void slow_calls_leave(struct task *task, address_t stack);

/* Looks at all threads, if that is due. Call after the rings have been drained. */
void slow_calls_watch(struct fast *fast);
