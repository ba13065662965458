/* --load: shows a saved trace. */
#pragma once

#include "cli/options.h"

/* Gives the wait status that main is to end with. */
struct error *load_run(struct options *options, int *status);

/* Whether the filters of `options` leave a saved probe in. */
bool load_selects(void *options, const struct probe_definition *probe);
