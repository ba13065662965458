/* Gets a thread past a breakpoint that stays in place, without a single step. */
#pragma once

#include "engine/breakpoint/engine.h"

/* Where the thread is to go on. If the instruction can run nowhere else, the breakpoint is lifted
 * for good, with a message, and that is its own address. */
address_t bypass_destination(struct engine *engine, struct task *task,
                             struct breakpoint *breakpoint);

/* Moves a thread that is in displaced code to where the program would have it, in `registers`.
 * Returns the slot that it was in, or NULL. */
const struct displaced_insn *bypass_leave(const struct trap_space *space,
                                          struct registers *registers);

/* Has a thread that ran a trap instruction done so to leave displaced code? */
bool bypass_is_at_exit(const struct trap_space *space, const struct registers *registers);

/* Before a signal is delivered: a handler must see the program's own addresses, and may unwind.
 * The task's registers have been read. */
void bypass_before_signal(struct task *task, int signal);

/* The thread has been put back before a breakpoint whose call has been recorded. */
void bypass_expect_replay(struct task *task);

/* Is this hit only the repeat of one that bypass_before_signal() has undone? */
bool bypass_is_replay(struct task *task);
