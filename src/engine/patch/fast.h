/* The patch engine, which users know as the fast one: replaces traps with jumps, and has an agent
 * inside the tracee record their calls. What it cannot take stays on breakpoints. */
#pragma once

#include "base/error.h"

struct core;
struct fast;

/* Call before core_start(). An error is a hook that cannot be used. */
struct error *fast_new(struct core *core, struct fast **out);

/* Says in one line how many functions have stayed on breakpoints, and why. */
void fast_report(const struct fast *fast);

/* Call after core_free(). */
void fast_free(struct fast *fast);
