/* Forked children whose memory we may not open: without privilege, those of a process that has
 * made itself not dumpable or has changed its user. They have the parent's breakpoints. */
#pragma once

#include "engine/breakpoint/engine.h"

/* Has the child drop its copies of the pages with breakpoints, so that it gets those of the files
 * again. It must not have run yet. */
void unreachable_scrub(struct engine *engine, struct trap_space *parent, pid_t child);
