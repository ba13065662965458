/* Long work is done in slices between turns of the loop. A thread that stops often would wait for a
 * slice at each stop, so while threads stop, the work takes only a third of the time. */
#pragma once

#include "base/clock.h"
#include "process/loop.h"

/* All zeroes is ready for use. */
struct pace {
    uint64_t start_ns, rests_until_ns;
    uint64_t stops_handled; /* before the last slice */
};

/* Returns 0 if the slice may begin, else how long to turn the loop first. */
static inline uint64_t pace_begin_slice(struct pace *pace, const struct loop *loop)
{
    uint64_t now = clock_now_ns();
    if (now < pace->rests_until_ns && loop->stops_handled != pace->stops_handled)
        return pace->rests_until_ns - now;
    *pace = (struct pace){.start_ns = now, .stops_handled = loop->stops_handled};
    return 0;
}

static inline void pace_end_slice(struct pace *pace)
{
    uint64_t now = clock_now_ns();
    pace->rests_until_ns = pace->start_ns ? now + 2 * (now - pace->start_ns) : 0;
}
