/* Records the calls and returns that a thread at a breakpoint makes. Its registers have been read,
 * and its program counter put back to the breakpoint. */
#pragma once

#include "engine/breakpoint/engine.h"

void calls_enter(struct engine *engine, struct task *task, struct breakpoint *breakpoint);

/* The thread has come to `site`, by a return or otherwise. */
void calls_return(struct engine *engine, struct task *task, address_t site, bool in_go);

/* For ROLE_LONGJMP and ROLE_CATCH. */
void calls_leap(struct task *task, unsigned roles);

/* At a SITE_IMPORT_TARGET: has the importer made this call, through a pointer? */
bool calls_is_through_pointer(struct task *task, const struct probe_site *site,
                              address_t return_address);

/* Follows to its return a call that has been recorded elsewhere. */
void calls_adopt(struct engine *engine, struct task *task, const struct call_frame *call,
                 struct probe *probe, address_t entry);
