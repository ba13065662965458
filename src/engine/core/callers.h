/* What both engines ask about the call that a thread has just made. It is at the callee's entry,
 * and its registers have been read. */
#pragma once

#include "engine/core/state.h"

/* The ABI's call_leads_to(), on the code as it is without traps. */
bool callers_lead_to(struct task *task, address_t return_address, address_t lowest,
                     address_t highest, struct call_target *target);

/* At a SITE_IMPORT_TARGET: has the importer made this call, through a pointer? */
bool callers_use_pointer(struct task *task, const struct probe_site *site,
                         address_t return_address);

/* These ask whichever engine has the member of that name. */
address_t engines_true_return_address(struct space *space, address_t address);
bool engines_await_return(struct space *space, const struct call_frame *call);
