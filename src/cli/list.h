/* --list: what the filters select, without tracing it. */
#pragma once

#include "cli/options.h"

/* `status` is a wait status: failure if nothing is selected. */
struct error *list_run(struct options *options, int *status);
