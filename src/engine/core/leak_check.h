/* LeakSanitizer stops the program's threads with ptrace, and ends it with a fatal error if they
 * have a tracer already. So its check is skipped. */
#pragma once

#include "engine/core/state.h"

void leak_check_watch(struct space *space, const struct module *module);

/* For a task at a trap with ROLE_LEAK_CHECK: returns from the function. */
void leak_check_skip(struct task *task);
