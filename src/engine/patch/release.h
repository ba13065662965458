/* Takes the fast engine out of the tracees. The agent stays, idle, for calls that are still open
 * in its stubs and for the next tracer. */
#pragma once

#include "engine/patch/state.h"

/* After a crash this makes no records and frees nothing. */
void fast_release(struct fast *fast, bool crashed);
