/* The fast engine: takes functions over from the breakpoint engine, and has an agent inside the
 * tracee record their calls. What it cannot take stays on breakpoints. */
#pragma once

#include "base/error.h"

struct engine;
struct fast;

/* Call before trap_start(). An error is a hook that cannot be used. */
struct error *fast_new(struct engine *engine, struct fast **out);

/* Says in one line how many functions have stayed on breakpoints, and why. */
void fast_report(const struct fast *fast);

/* Call after trap_free(). */
void fast_free(struct fast *fast);
