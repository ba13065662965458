/* Takes edits out of a memory, and follows them into a forked copy. The parent's other threads have
 * run on since the fork, so its table may be ahead of the copy.
 *
 * What returns a bool does not allocate, and returns false if a write has failed. */
#pragma once

#include "code/edits.h"

/* Lifts all traps, and lowers the semaphores. Jumps need the threads held: see jumps_undo(). */
bool edits_undo(struct edits *edits);

/* Takes all edits out of a forked copy of the table's memory. */
bool edits_scrub(struct edits *edits, struct remote_memory *copy);

/* Takes the traps out of the table's own memory for a moment, and puts them back. */
bool edits_suspend(struct edits *edits);
void edits_resume(struct edits *edits);

/* Fills a forked child's table, and fixes up what has changed in the parent since the fork. */
void edits_inherit(struct edits *edits, const struct edits *parent);
