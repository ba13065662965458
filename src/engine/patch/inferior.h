/* Has a stopped thread call a function, on a stack of ours, and puts the thread back as it was. */
#pragma once

#include "engine/breakpoint/engine.h"

/* `stack` is the top of zeroed memory. Other threads stay as they are at first, and are served if
 * the call takes long, since it may be waiting for one of them. Returns false if the function has
 * crashed or the thread has died. */
bool inferior_call(struct engine *engine, struct task *task, address_t function, address_t stack,
                   uint64_t first, uint64_t second, uint64_t *result);
