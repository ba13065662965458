/* Brings threads to a stop, for the rare moments that need it. */
#pragma once

#include "engine/breakpoint/engine.h"

/* Asks a thread to stop, unless it is stopped already. With `spare_sleepers`, a thread that sleeps
 * in a system call is left alone, unless that call makes a child. */
void hold_request(struct task *task, bool spare_sleepers);

/* Waits until those that were asked have stopped, have ended, or sleep so deeply that they will
 * stop before they run another instruction. Their stops are left in the queue. */
void hold_wait(struct engine *engine);

/* Both, for all threads of a space. */
void hold_space(struct engine *engine, const struct trap_space *space);
