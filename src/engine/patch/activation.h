/* Sets up an agent that is in a process, for this trace. */
#pragma once

#include "engine/patch/state.h"

/* Returns why it cannot be done, or NULL. `hook` may be NULL. */
const char *activation_start(struct task *task, const struct module *agent,
                             const struct module *hook, bool is_confined);

/* Makes the agent's state fit the modules, after they have changed. */
void activation_refresh(struct task *task);

/* Copies a probe's plan into the tracee; 0 if it has none, or there is no room. */
address_t activation_copy_plan(struct task *task, const struct probe *probe);

/* The last module of the first namespace that exports this function, or NULL. The C library comes
 * after whatever wraps its functions. */
const struct module *find_last_export(const struct address_space *space, const char *name,
                                      address_t *address);
