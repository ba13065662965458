/* Makes the thunks that a patch leads through: one for each site at its address. */
#pragma once

#include "engine/patch/candidates.h"

/* Fills in the candidate's `jump`. The caller plants the thunks' traps. Returns false if there is
 * no room. */
bool thunks_make(struct task *task, struct candidate *candidate);
