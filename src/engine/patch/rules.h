/* Gives the agent the rules that it unwinds by, and takes the stacks that those cannot walk. */
#pragma once

#include "engine/patch/state.h"

/* Answers a REQUEST_RULES. */
void rules_supply(struct task *task);

/* Has the recorder add the stack of an open call. The thread need not be stopped. */
void rules_record_stack(struct task *task, const struct agent_caller *caller);

/* Call when the space's shared memory goes. */
void rules_free(struct fast_space *space);
