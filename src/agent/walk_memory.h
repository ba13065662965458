/* How the walkers of runtime/walk.h read memory inside the agent. */
#pragma once

#include "agent/agent.h"

bool agent_has_pages(address_t from, size_t size);

static ALWAYS_INLINE bool walk_has(struct walk *walk, address_t from, size_t size)
{
    (void)walk;
    return LIKELY(size <= AGENT_PAGE - from % AGENT_PAGE && agent_page_is_known(from)) ||
           agent_has_pages(from, size);
}

static ALWAYS_INLINE uint64_t walk_peek(struct walk *walk, address_t from)
{
    (void)walk;
    return machine_load_or_zero(from);
}
