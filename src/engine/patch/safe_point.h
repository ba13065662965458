/* Tells, from a stopped thread's backtrace, whether it may be made to call dlopen. */
#pragma once

#include "engine/core/state.h"

enum malloc_state { MALLOC_READY, MALLOC_MAY_NOT_BE_READY, MALLOC_BEING_CALLED };

enum { SAFE_POINT_DEPTH = 128 };

/* The thread's program counter and return addresses; none if it is not stopped. */
size_t safe_point_backtrace(struct task *task, address_t frames[SAFE_POINT_DEPTH]);

/* Does the thread hold no lock of the loader, the allocator or the rest of the C library? */
bool safe_point_reached(struct task *task, const struct module *library,
                        enum malloc_state allocator);

/* Is a stopped thread of the space inside the loader? Its constructors may wait for anything. */
bool safe_point_loader_in_use(struct space *space, const struct module *library,
                              const struct task *except);
