/* System call stops. */
#pragma once

#include "engine/breakpoint/engine.h"

/* Must the thread stop at its next entry to or exit from a system call? */
bool syscalls_wanted(const struct engine *engine, const struct task *task);

void syscalls_handle(struct engine *engine, struct task *task);
