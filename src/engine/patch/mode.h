/* Tells the agent what to do with calls. */
#pragma once

#include "engine/patch/state.h"

/* Fills in the parts of a new state that follow from the options. `hook` must be set. */
void mode_choose(struct fast *fast, struct agent_state *state);
