/* The times for which the tracer has kept a thread stopped for long. They are not its calls'. */
#pragma once

#include "base/vector.h"

struct delay {
    uint64_t start_ns, end_ns;
    uint64_t earlier_ns; /* the sum of those before it */
};

/* All zeroes is empty. Only the latest are kept. */
struct delays {
    uint64_t end_ns; /* of the last */
    VECTOR(struct delay) all;
};

void delays_add(struct delays *delays, uint64_t start_ns, uint64_t end_ns);

/* How much of this time was delay. */
uint64_t delays_between(const struct delays *delays, uint64_t start_ns, uint64_t end_ns);

static inline uint64_t delays_within(const struct delays *delays, uint64_t start_ns,
                                     uint64_t end_ns)
{
    return UNLIKELY(delays->end_ns > start_ns) ? delays_between(delays, start_ns, end_ns) : 0;
}
