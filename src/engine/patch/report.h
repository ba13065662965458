/* Says what has stayed on breakpoints, and why. */
#pragma once

#include "engine/patch/state.h"

/* The engine's `explain`. */
const char *report_explain(struct engine *self, struct space *target, const struct edit *edit);
