/* Takes whole calls out of a stream of records, and counts them. */
#pragma once

#include "base/map.h"
#include "record/record.h"

/* All zeroes is empty. */
struct losses {
    struct map counts; /* by thread */
    struct map open;   /* the lost calls whose returns are still to come */
    bool in_call;      /* the last record was one of those that go before a call */
    bool loses_call;   /* and that call is lost */
};

/* Is it to be left out? A call is if it begins while `is_full`. */
bool losses_take(struct losses *losses, const struct record *record, bool is_full);

/* May losses_take() say yes although there is room? */
static inline bool losses_are_pending(const struct losses *losses)
{
    return losses->open.count || losses->counts.count || losses->in_call;
}

/* Gives a RECORD_LOSS for one thread that has lost calls, or only for `thread` if that is not 0,
 * and forgets its count. Returns false if there is none. */
bool losses_next(struct losses *losses, uint32_t thread, struct record *record);

void losses_free(struct losses *losses);
