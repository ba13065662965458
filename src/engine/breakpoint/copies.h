/* Code that the program has copied elsewhere with our breakpoints in it, as V8 may. */
#pragma once

#include "engine/breakpoint/engine.h"

/* At an unknown trap: if it is such a copy, takes all breakpoints out of that copy and returns
 * true. They are then in the table, as lifted. */
bool copies_mend(struct engine *engine, struct task *task, address_t trap);

/* Says, once, that the task runs a copy of code from `module`. */
void copies_report(struct engine *engine, const struct task *task, const struct module *module);
