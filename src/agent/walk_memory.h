/* How the walkers of runtime/walk.h read memory inside the agent. */
#pragma once

#include "agent/agent.h"

enum { AGENT_WALKED_PAGES = 4096 };

/* The last address of each page that has passed lately. It is in front of agent_known_pages, as a
 * walker asks several times for each frame. */
extern MACHINE_HIDDEN address_t agent_walked_pages[AGENT_WALKED_PAGES];

static inline address_t *walked_page_place(address_t address)
{
    return &agent_walked_pages[address / AGENT_PAGE % AGENT_WALKED_PAGES];
}

bool agent_has_pages(address_t from, size_t size);

/* One comparison also tells that the range ends in the page in which it starts. */
static ALWAYS_INLINE bool walk_has(struct walk *walk, address_t from, size_t size)
{
    (void)walk;
    return LIKELY(*walked_page_place(from) == ((from + size - 1) | (AGENT_PAGE - 1))) ||
           agent_has_pages(from, size);
}

static ALWAYS_INLINE uint64_t walk_peek(struct walk *walk, address_t from)
{
    (void)walk;
    return machine_load_or_zero(from);
}
