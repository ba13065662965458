#include "allocs/replay/stats.h"

enum { LOOK_AHEAD = 16 };

struct block_stats {
    uint64_t size, born_ns;
    uint32_t stack, thread_serial;
};

/* New items are zeroes if `clears`, and else take no memory before they are used. */
static void *widen(void *items, size_t *capacity, size_t limit, size_t size, bool clears)
{
    if (limit < *capacity)
        return items;
    size_t former = *capacity;
    *capacity = 2 * limit + 1;
    items = alloc_resize(items, *capacity, size);
    if (clears)
        memset((char *)items + former * size, 0, (*capacity - former) * size);
    return items;
}

static inline void hold(struct holding *holding, int blocks, uint64_t size)
{
    holding->blocks += blocks;
    holding->bytes += blocks * size;
}

/* A site's share of the peak is noted only when it next changes, so a new peak costs nothing. */
static inline void change(struct stats *stats, const struct block_stats *block, int blocks)
{
    struct site_stats *site = &stats->sites[block->stack];
    if (site->peak_number != stats->peak_number) {
        site->peak_number = stats->peak_number;
        site->at_peak = site->live;
    }
    hold(&site->live, blocks, block->size);
    hold(&stats->live, blocks, block->size);
}

struct holding stats_site_at_peak(const struct stats *stats, uint32_t stack)
{
    const struct site_stats *site = &stats->sites[stack];
    return site->peak_number == stats->peak_number ? site->at_peak : site->live;
}

static inline void allocate(struct stats *stats, const struct allocs_event *event)
{
    struct block_stats *block = &stats->blocks[event->block];
    uint64_t born_ns = event->time_ns;
    if (event->action == ALLOCS_RESIZE) {
        born_ns = block->born_ns;
        change(stats, block, -1);
    }
    *block =
        (struct block_stats){event->size, born_ns, event->stack, stats->serials[event->thread]};
    change(stats, block, 1);
    stats->functions[event->function].bytes += event->size;
    stats->sizes[event->size < 2 ? event->size : 65U - __builtin_clzll(event->size - 1)]++;
    if (stats->live.bytes > stats->peak.bytes) {
        stats->peak = stats->live;
        stats->peak_time_ns = event->time_ns;
        stats->peak_number++;
    }
}

static inline void release(struct stats *stats, const struct allocs_event *event)
{
    const struct block_stats *block = &stats->blocks[event->block];
    change(stats, block, -1);
    if (UNLIKELY(event->function >= ALLOCS_UNSEEN)) {
        hold(event->function == ALLOCS_EXEC ? &stats->at_exec : &stats->unseen, 1, block->size);
        return;
    }
    size_t bucket = 0;
    for (uint64_t limit = STATS_SHORTEST_NS;
         event->time_ns - block->born_ns >= limit && bucket + 1 < STATS_LIFETIMES; limit *= 10)
        bucket++;
    stats->lifetimes[bucket]++;
    stats->cross_thread_frees += block->thread_serial != stats->serials[event->thread];
}

static inline void add_event(struct stats *stats, const struct allocs_event *event)
{
    if (UNLIKELY(event->action == ALLOCS_NOTE)) {
        stats->serials[event->thread] = 0;
        return;
    }
    if (UNLIKELY(!stats->serials[event->thread]))
        stats->serials[event->thread] = (uint32_t)++stats->threads;
    stats->events += event->function < ALLOCS_UNSEEN;
    stats->functions[event->function].calls++;
    if (event->action == ALLOCS_RELEASE)
        release(stats, event);
    else if (event->action <= ALLOCS_RESIZE_EARLIER)
        allocate(stats, event);
    if (event->action >= ALLOCS_RESIZE_EARLIER) {
        stats->earlier_frees += event->action <= ALLOCS_RELEASE_EARLIER;
        stats->null_frees += event->action == ALLOCS_RELEASE_NULL;
        stats->functions[event->function].failures += event->action == ALLOCS_FAIL;
    }
}

void stats_add(struct stats *stats, const struct allocs_event *events, size_t count,
               const struct allocs_facts *facts)
{
    stats->blocks = widen(stats->blocks, &stats->block_capacity, facts->block_limit,
                          sizeof *stats->blocks, false);
    stats->sites =
        widen(stats->sites, &stats->site_capacity, facts->stack_limit, sizeof *stats->sites, true);
    stats->serials = widen(stats->serials, &stats->thread_capacity, facts->thread_limit,
                           sizeof *stats->serials, true);
    for (size_t i = 0; i < count; i++) {
        if (i + LOOK_AHEAD < count)
            __builtin_prefetch(&stats->blocks[events[i + LOOK_AHEAD].block]);
        add_event(stats, &events[i]);
    }
}

void stats_free(struct stats *stats)
{
    free(stats->blocks);
    free(stats->sites);
    free(stats->serials);
}
