/* A histogram of durations, with 16 buckets from each power of two to the next. All zeroes is
 * empty. */
#pragma once

#include "base/common.h"

struct latency {
    uint64_t count, min_ns, max_ns;
    uint64_t *buckets; /* only from the lowest to the highest in use */
    uint32_t first, size;
    bool has_range;
};

void latency_add(struct latency *latency, uint64_t ns);

/* For durations that were added up elsewhere, which take both. */
void latency_add_bucket(struct latency *latency, uint32_t bucket, uint64_t count);
void latency_add_range(struct latency *latency, uint64_t min_ns, uint64_t max_ns);

/* Within 1/32 of the true value; 0 if it is empty. */
uint64_t latency_percentile(const struct latency *latency, unsigned percent);

/* Octave 0 holds 0 ns, and octave N from 2^(N-1) up to but not including 2^N. */
unsigned latency_octave(uint64_t ns);
uint64_t latency_octave_start(unsigned octave);
uint64_t latency_octave_count(const struct latency *latency, unsigned octave);

void latency_free(struct latency *latency);
