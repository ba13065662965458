/* Chooses the engine for each site. With --engine=fast every site is offered to the patch engine at
 * once. Otherwise those in use are, when their traps have cost the process a noticeable time. */
#pragma once

#include "engine/core/state.h"

/* When a site is offered with --engine=fast. */
enum offer_time {
    OFFER_UNUSED, /* at once, and no thread can be in its module yet */
    OFFER_AT_ONCE,
    OFFER_WHEN_HOT, /* unless a hook must see every call */
};

/* Patching more at once would keep the program waiting, and most would never be called. */
enum { MAX_EAGER_SITES = 8192 };

/* The edit has a new site. */
void policy_site_added(struct space *space, const struct edit *edit, enum offer_time time);

/* Must hits be timed, and told of? */
static inline bool policy_weighs_hits(const struct core *core)
{
    return core->config->engine != CHOOSE_BREAKPOINTS || core->budget;
}

/* The engines have dealt with a hit of a trap that has sites, which took from `since_ns` on. */
void policy_hit(struct task *task, struct edit *edit, uint64_t since_ns);

void policy_inherit(struct space *space, const struct space *parent);
void policy_space_ended(struct space *space);
