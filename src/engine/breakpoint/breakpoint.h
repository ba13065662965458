/* The breakpoints of one address space. They stay in place while threads pass them. */
#pragma once

#include "probe/selection.h"

enum { BREAKPOINT_CONTEXT = 16 };

/* Why a breakpoint is there, besides its sites. */
enum breakpoint_role {
    ROLE_RETURN = 1 << 0,  /* a traced call has returned here, or will */
    ROLE_LOADER = 1 << 1,  /* the list of modules may have changed */
    ROLE_LONGJMP = 1 << 2, /* frames are about to be abandoned */
    ROLE_CATCH = 1 << 3,   /* frames have been abandoned */
    ROLE_ACCELERATOR = 1 << 4,
};

enum breakpoint_state {
    BREAKPOINT_WANTED, /* until the next breakpoints_plant() */
    BREAKPOINT_ARMED,
    BREAKPOINT_LIFTED, /* still recognised, since a thread may have hit it just before */
};

struct breakpoint {
    address_t address;
    enum breakpoint_state state;
    unsigned roles;
    site_list sites; /* by kind */
    bool in_go;      /* in a module with Go code */
    bool refused;    /* its instruction cannot run elsewhere, so it stays lifted */

    /* The code from `address` on, when it was planted. */
    uint8_t original[BREAKPOINT_CONTEXT];
    uint8_t original_size;

    /* Worked out at the first hit. */
    bool examined;
    bool is_short;            /* a thread may rest where one that has hit it does */
    address_t resume_at;      /* where a thread goes on, or 0 */
    address_t resume_through; /* failing that, the word that says so */

    unsigned visit; /* the last pass over the table that has dealt with it */
};

struct breakpoints {
    struct memory_reader clean; /* memory as it would be without them */
    struct address_space *space;
    struct map by_address;
    VECTOR(struct breakpoint *) wanted;
    unsigned visit;
};

/* Breakpoints that have been forgotten. A child that was forked just before may still have them. */
struct graveyard {
    struct map graves;
};

void breakpoints_init(struct breakpoints *table, struct address_space *space);
void breakpoints_free(struct breakpoints *table);

static inline struct breakpoint *breakpoint_at(const struct breakpoints *table, address_t address)
{
    return map_get(&table->by_address, address);
}

/* Finds or makes one, to be armed by breakpoints_plant(). */
struct breakpoint *breakpoint_want(struct breakpoints *table, address_t address);

/* Returns false if it has this site, or another name for it, already. */
bool breakpoint_add_site(struct breakpoint *breakpoint, const struct probe_site *site);

/* Arms those that are wanted, a page at a time, and returns how many could not be. Like lifting,
 * this is safe while the tracee runs. */
size_t breakpoints_plant(struct breakpoints *table);

void breakpoint_lift(struct breakpoints *table, struct breakpoint *breakpoint);

/* Removes all traps from the table's own memory. Does not allocate. */
void breakpoints_lift_all(struct breakpoints *table);

/* Removes them from a forked copy of that memory. Does not allocate. */
void breakpoints_scrub(struct breakpoints *table, struct remote_memory *copy);

/* Puts them back after a breakpoints_scrub() of the table's own memory. */
void breakpoints_replant(struct breakpoints *table);

/* Fills a forked child's table, and mends what changed in the parent since the fork. */
void breakpoints_inherit(struct breakpoints *table, const struct breakpoints *parent);

/* Forgets those in a module that is gone, and its sites in others; with NULL, all of them. */
void breakpoints_bury(struct breakpoints *table, const struct module *module,
                      struct graveyard *graveyard);

/* Removes from `memory` the buried traps that it has. Does not allocate. */
void graveyard_scrub(const struct graveyard *graveyard, struct remote_memory *memory);
void graveyard_expire(struct graveyard *graveyard);
void graveyard_free(struct graveyard *graveyard);
