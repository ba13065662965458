/* Planting tens of thousands of traps takes a tenth of a second. In a running program, that goes in
 * slices, and stops are handled in between. */
#pragma once

#include "engine/core/state.h"

enum { SITES_PER_SLICE = 512 };

/* Empties `sites`, which has some. */
void backlog_take(struct space *space, site_list *sites);

/* Plants one slice in some space, if that is due. Returns how long the loop may sleep. */
uint64_t backlog_work_off(struct core *core);

void backlog_inherit(struct space *space, const struct space *parent);
void backlog_forget_module(struct space *space, const struct module *module);
void backlog_drop(struct space *space);
