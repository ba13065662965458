/* Explains the filters that have selected nothing. */
#pragma once

#include "module/image_store.h"
#include "probe/config.h"

/* Names each, with the closest names among the images that `store` still has. */
void unmatched_report(const struct trace_config *config, const struct image_store *store,
                      struct reporter *reporter);
