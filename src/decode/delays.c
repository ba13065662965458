#include "decode/delays.h"

#include <string.h>

enum { KEPT = 256 };

static uint64_t sum_until(const struct delays *delays, uint64_t time_ns)
{
    size_t low = 1;
    for (size_t high = delays->all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (delays->all.items[middle].start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    const struct delay *delay = &delays->all.items[low - 1];
    return delay->earlier_ns + MIN(MAX(time_ns, delay->start_ns), delay->end_ns) - delay->start_ns;
}

void delays_add(struct delays *delays, uint64_t start_ns, uint64_t end_ns)
{
    start_ns = MAX(start_ns, delays->end_ns);
    if (start_ns >= end_ns)
        return;
    struct delay delay = {start_ns, end_ns, delays->end_ns ? sum_until(delays, start_ns) : 0};
    if (delays->all.count == 2 * (size_t)KEPT) {
        memcpy(delays->all.items, delays->all.items + KEPT, KEPT * sizeof delay);
        delays->all.count = KEPT;
    }
    VECTOR_PUSH(&delays->all, delay);
    delays->end_ns = end_ns;
}

uint64_t delays_between(const struct delays *delays, uint64_t start_ns, uint64_t end_ns)
{
    return end_ns > start_ns ? sum_until(delays, end_ns) - sum_until(delays, start_ns) : 0;
}
