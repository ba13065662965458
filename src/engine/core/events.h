/* What the core does at each event of the process loop. */
#pragma once

#include "engine/core/state.h"

/* For the `observer` of a struct core. */
extern const struct observer events_observer;
