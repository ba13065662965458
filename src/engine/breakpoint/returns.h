/* Stops a thread where an open call returns: with a trap, or with a hardware breakpoint in code
 * that must not be written to. */
#pragma once

#include "engine/breakpoint/state.h"

/* Makes sure that a return to the frame's `return_address` stops the thread, and sets its
 * `has_trap`. The frame must then be pushed, or be given to returns_unwatch(). */
bool returns_watch(struct task *task, struct frame *frame, bool *in_go);

/* For the `dropped` of a space's frames. */
void returns_unwatch(struct frames *frames, const struct frame *frame);

void returns_lift_if_spent(struct edits *edits, struct edit *edit);

/* The traps of a module that is gone are no longer the frames' to give back. */
void returns_forget_module(struct breakpoint_space *space, const struct module *module);

/* At a signal: is it one of our hardware breakpoints? */
bool returns_is_hardware_hit(const struct task *task);
enum verdict returns_pass_hardware(struct task *task);
