/* Brings threads to a stop, for the rare moments that need it. Their stops are left in the queue.
 * None of this allocates once the queue is fixed. */
#pragma once

#include "process/loop.h"

/* Asks a thread to stop, unless it is stopped already. With `spare_sleepers`, a thread that sleeps
 * in a system call is left alone, unless that call may still make a child. */
void hold_request(struct task *task, bool spare_sleepers);

/* Have all that were asked stopped, ended, or gone to sleep in a system call, from which they will
 * stop before they run another instruction? Only with `look_closely` is the kernel asked. */
bool hold_is_complete(struct loop *loop, bool look_closely);

/* Waits for that. Returns false if the time is up first; the rest are then still awaited. */
bool hold_wait(struct loop *loop, uint64_t patience_ns);

/* Asks and waits for all threads of a space. */
bool hold_space(struct space *space, uint64_t patience_ns);

/* A thread of the space that is stopped, or that has been stopped for this; 0 if none can be. A
 * space without tasks is that of a new child. */
pid_t hold_any_task(struct space *space);
