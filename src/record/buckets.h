/* The buckets of a histogram of durations: 16 from each power of two to the next. Freestanding. */
#pragma once

#include "base/common.h"

enum {
    BUCKET_STEP_BITS = 4,
    BUCKET_STEPS = 1 << BUCKET_STEP_BITS,
    BUCKET_COUNT = (65 - BUCKET_STEP_BITS) * BUCKET_STEPS,
};

static inline uint32_t bucket_of(uint64_t ns)
{
    unsigned shift = 63 - __builtin_clzll(ns | BUCKET_STEPS) - BUCKET_STEP_BITS;
    return shift * BUCKET_STEPS + (uint32_t)(ns >> shift);
}
