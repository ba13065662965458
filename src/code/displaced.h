/* Gets a thread past a trap that stays in place, without a single step: the instruction under the
 * trap is rewritten to run in scratch memory. */
#pragma once

#include "code/edits.h"

/* Sets the edit's `length`. Only a trap leaves a thread in the middle of a long instruction, where
 * one may rest after a short one. */
void displaced_measure(struct edits *edits, struct edit *edit);

static inline bool displaced_is_ready(const struct edit *edit)
{
    return edit->resume_at || edit->resume_through;
}

/* Makes it ready, through the stopped `task`. Returns why that cannot be done, or NULL. */
const char *displaced_prepare(struct edits *edits, struct task *task, struct edit *edit);

/* Where a thread at the edit is to go on. If its trap is armed, it must be ready. */
address_t displaced_destination(struct edits *edits, const struct edit *edit);

/* Moves a thread that is in displaced code to where the program would have it, in `registers`.
 * Returns the instruction that it was in, or NULL. */
const struct displaced_insn *displaced_leave(const struct edits *edits,
                                             struct registers *registers);

/* Has a thread that ran a trap instruction done so to leave displaced code? */
bool displaced_is_at_exit(const struct edits *edits, const struct registers *registers);

/* Is `pc` in scratch memory, but in no displaced instruction? */
bool displaced_is_other_scratch(const struct edits *edits, address_t pc);

/* Is `pc` in the copy of an instruction whose trap a jump has replaced? A thread that was put back
 * from there would make its call a second time. */
bool displaced_is_superseded(const struct edits *edits, address_t pc);

/* Before a signal is delivered: a handler must see the program's own addresses, and may unwind.
 * `replays` is what displaced_count_replay() last gave for this task. */
void displaced_before_signal(struct edits *edits, struct task *task, int signal, unsigned replays);

/* The thread has been put back before a trap whose call has been recorded. */
void displaced_expect_replay(struct edits *edits, const struct task *task, unsigned replays);

/* Until that thread has come again, the trap must stay: a jump would count the call twice. */
bool displaced_awaits_replay(const struct edit *edit);

/* At a hit: how often has it been undone before, for a signal's sake? */
unsigned displaced_count_replay(struct edits *edits, const struct task *task);
