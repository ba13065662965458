/* Forked children whose memory we may not open: without privilege, those of a process that has
 * made itself not dumpable or has changed its user. They have the parent's edits. */
#pragma once

#include "code/edits.h"

/* Has the child drop its copies of the pages with edits, so that it gets those of the files again.
 * It must not have run yet. Returns false if some are left. */
bool nondumpable_scrub(struct edits *parent, pid_t child);
