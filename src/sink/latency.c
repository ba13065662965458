#include "sink/latency.h"

#include "base/alloc.h"
#include "record/buckets.h"

#include <string.h>

static unsigned shift_of(uint32_t bucket)
{
    return bucket < BUCKET_STEPS ? 0 : bucket / BUCKET_STEPS - 1;
}

static uint64_t start_of(uint32_t bucket)
{
    return (uint64_t)(bucket - shift_of(bucket) * BUCKET_STEPS) << shift_of(bucket);
}

static void widen(struct latency *latency, uint32_t bucket)
{
    if (!latency->size)
        latency->first = bucket;
    uint32_t first = MIN(latency->first, bucket);
    uint32_t size = MAX(latency->first + latency->size, bucket + 1) - first;
    uint64_t *buckets = alloc_zeroed(size, sizeof *buckets);
    if (latency->size)
        memcpy(buckets + (latency->first - first), latency->buckets,
               latency->size * sizeof *buckets);
    free(latency->buckets);
    latency->buckets = buckets;
    latency->first = first;
    latency->size = size;
}

void latency_add_bucket(struct latency *latency, uint32_t bucket, uint64_t count)
{
    if (UNLIKELY(bucket - latency->first >= latency->size))
        widen(latency, bucket);
    latency->buckets[bucket - latency->first] += count;
    latency->count += count;
}

void latency_add_range(struct latency *latency, uint64_t min_ns, uint64_t max_ns)
{
    latency->min_ns = latency->has_range ? MIN(latency->min_ns, min_ns) : min_ns;
    latency->max_ns = MAX(latency->max_ns, max_ns);
    latency->has_range = true;
}

void latency_add(struct latency *latency, uint64_t ns)
{
    latency_add_bucket(latency, bucket_of(ns), 1);
    latency_add_range(latency, ns, ns);
}

uint64_t latency_percentile(const struct latency *latency, unsigned percent)
{
    uint64_t rank = (latency->count * percent + 99) / 100, seen = 0;
    if (rank == 1)
        return latency->min_ns;
    for (uint32_t i = 0; i < latency->size && rank < latency->count; i++) {
        seen += latency->buckets[i];
        if (seen >= rank) {
            uint32_t bucket = latency->first + i;
            uint64_t middle = start_of(bucket) + (UINT64_C(1) << shift_of(bucket)) / 2;
            return MAX(latency->min_ns, MIN(middle, latency->max_ns));
        }
    }
    return latency->max_ns;
}

unsigned latency_octave(uint64_t ns)
{
    return ns ? 64 - __builtin_clzll(ns) : 0;
}

uint64_t latency_octave_start(unsigned octave)
{
    return octave > 64 ? UINT64_MAX : octave ? UINT64_C(1) << (octave - 1) : 0;
}

uint64_t latency_octave_count(const struct latency *latency, unsigned octave)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < latency->size; i++)
        if (latency_octave(start_of(latency->first + i)) == octave)
            count += latency->buckets[i];
    return count;
}

void latency_free(struct latency *latency)
{
    free(latency->buckets);
}
