/* Keeps a space's probe sites in step with its modules. */
#pragma once

#include "engine/core/state.h"

void modules_read_program(struct space *space);

/* Plants the traps of a space that has none yet. Its threads may be running. */
void modules_search(struct space *space);

/* Follows the loader's changes. */
void modules_update(struct space *space);

/* For a site that is found while the program runs. */
void modules_add_site(struct space *space, const struct probe_site *site);

/* Only learns which modules are loaded now, and changes nothing in the process. */
void modules_list(struct space *space);
