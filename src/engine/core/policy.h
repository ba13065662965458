/* Chooses the engine for each site. */
#pragma once

#include "engine/core/state.h"

/* The edit has a new site. With `is_unused`, no thread can be in its module yet. */
void policy_site_added(struct space *space, const struct edit *edit, bool is_unused);
