/* What a configuration selects, found without tracing. */
#pragma once

#include "base/arena.h"
#include "probe/config.h"

enum listed_cell {
    LISTED_KIND,
    LISTED_NAME,
    LISTED_MODULE,
    LISTED_SOURCE,
    LISTED_PROTOTYPE,
    LISTED_CALLER,
    LISTED_CELLS
};

struct listed {
    const char *cells[LISTED_CELLS]; /* "" where nothing is known; not escaped */
};

struct listing {
    VECTOR(struct listed) rows; /* by kind, caller, module and name */
    struct arena arena;
};

/* Also reports the filters that match nothing. Call listing_free() even after an error. */
struct error *listing_make(struct listing *listing, const struct trace_config *config,
                           bool demangles, struct reporter *reporter);
void listing_free(struct listing *listing);
