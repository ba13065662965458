/* The agent's stubs. Their code is part of the agent; the table of their states grows on demand. */
#pragma once

#include "engine/patch/state.h"

enum supply { SUPPLY_ADDED, SUPPLY_HAD, SUPPLY_IMPOSSIBLE };

/* Call before the agent is made active. Stubs of earlier attachments then serve no new call. */
bool stub_table_reset(struct fast_space *space);
void stub_table_free(struct fast_space *space);

/* The stub that `address` is in, or NULL. It is valid until the next one is supplied. */
const struct agent_stub *stub_table_at(struct fast_space *space, address_t address);

/* `wanted` needs no epoch. */
enum supply stub_table_supply(struct task *task, const struct agent_stub *wanted);

/* Makes room for all stubs now, since it may not be possible later. */
void stub_table_reserve(struct task *task);
