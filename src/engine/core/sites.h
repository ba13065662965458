/* Gives selected sites their traps. */
#pragma once

#include "engine/core/policy.h"

/* These take effect with sites_plant(). */
void sites_want(struct space *space, const struct probe_site *site, enum offer_time time);
void sites_want_running(struct space *space, const struct probe_site *site, bool is_one_of_many);

void sites_plant(struct space *space);
