/* Takes the patch engine out of a tracee. The agent stays, idle, for calls that are still open in
 * its stubs and for the next tracer. */
#pragma once

#include "engine/patch/state.h"

/* Queues a job for it. After a crash it is done at once, with no records, and nothing is freed. */
void release_space(struct fast_space *space, bool crashed);
