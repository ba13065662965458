/* Signal stops: tells our traps from the program's own signals, and asks the engines about both. */
#pragma once

#include "engine/core/state.h"

/* These are the observer's `signalled` and `fix_up`. */
int hits_handle_signal(struct task *task);
int hits_fix_up(struct task *task);

/* Makes sure that the task can get past the trap that it has hit. If the instruction there can run
 * nowhere else, the trap is lifted for good, with a message. */
void hits_prepare_pass(struct task *task, struct edit *edit);

/* The same, and moves the task to where it is to go on. */
void hits_pass(struct task *task, struct edit *edit);

/* Says, once, that the task runs a copy of code from `module`. */
void hits_report_copy(const struct task *task, const struct module *module);
