#include "allocs/replay/schedule.h"

#include "base/vector.h"

#include <string.h>

enum {
    LEAST_SLACK = 256 << 10,
    SLACK_DIVISOR = 64, /* of the peak */
    TIMED_BITS = 5,     /* one step in 32 */
    LOOK_AHEAD = 16,

    /* RSS is sampled ever more rarely, and when the live bytes have moved far. */
    LEAST_SAMPLE_GAP = 256,
    SAMPLE_GAP_DIVISOR = 64,
    LEAST_SWING = 1 << 20,
    SWING_DIVISOR = 32,
    MAX_SWINGS = 2000,
};

struct block {
    uint64_t size : 48;
    uint64_t lane : BATCH_LANE_BITS;             /* that made or resized it last, in `round` */
    uint64_t is_from_new : 16 - BATCH_LANE_BITS; /* no bits to spare, so a store needs no load */
    uint32_t slot, round;
};

struct lane {
    uint32_t step_count, next_step;
    int64_t growth, peak_growth; /* of the live bytes, in this round */
    bool is_running, ends;
    VECTOR(uint32_t) spare_slots; /* which no other lane may use in this round */
};

struct deferred {
    struct step step;
    uint32_t lane;
};

struct schedule {
    struct batch *batch;
    struct batch_runner *runner;
    struct footprint footprint;
    uint64_t known_peak_event;
    struct block *blocks;
    size_t block_capacity;
    VECTOR(uint32_t) spare_slots;
    uint64_t live_bytes, time_ns;

    uint32_t round;
    uint64_t worst_bytes, round_peak_bytes; /* in any order of its steps, and as recorded */
    uint64_t deferred_bytes;
    size_t staged_count, deferred_count, active_count;
    struct step staged[ROUND_STEPS];
    uint32_t staged_lanes[ROUND_STEPS];
    struct deferred deferred[ROUND_STEPS];
    uint32_t active[BATCH_LANES];
    struct lane lanes[BATCH_LANES];

    uint64_t next_sample, sampled_bytes, swing;
    unsigned swings;
};

static void plan_sample(struct schedule *schedule)
{
    const struct footprint *footprint = &schedule->footprint;
    schedule->next_sample =
        footprint->events + MAX(LEAST_SAMPLE_GAP, footprint->events / SAMPLE_GAP_DIVISOR);
    if (schedule->known_peak_event > footprint->events)
        schedule->next_sample = MIN(schedule->next_sample, schedule->known_peak_event);
    schedule->sampled_bytes = schedule->live_bytes;
    schedule->swing = schedule->swings < MAX_SWINGS
                          ? MAX(LEAST_SWING, footprint->peak_bytes / SWING_DIVISOR)
                          : INT64_MAX;
}

struct schedule *schedule_new(struct batch *batch, struct batch_runner *runner,
                              const struct footprint *earlier)
{
    struct schedule *schedule = NEW(struct schedule);
    schedule->batch = batch;
    schedule->runner = runner;
    schedule->known_peak_event = earlier->peak_event;
    schedule->round = 1;
    batch->slot_limit = earlier->slot_limit;
    batch->round_count = batch->slice_count = batch->step_count = 0;
    plan_sample(schedule);
    return schedule;
}

static inline struct lane *activate(struct schedule *schedule, uint32_t number)
{
    struct lane *lane = &schedule->lanes[number];
    if (UNLIKELY(!lane->step_count && !lane->ends)) {
        schedule->active[schedule->active_count++] = number;
        schedule->footprint.threads += !lane->is_running;
        lane->is_running = true;
    }
    return lane;
}

static inline struct lane *stage(struct schedule *schedule, uint32_t number, struct step step)
{
    struct lane *lane = activate(schedule, number);
    lane->step_count++;
    schedule->staged_lanes[schedule->staged_count] = number;
    schedule->staged[schedule->staged_count++] = step;
    return lane;
}

static void run_batch(struct schedule *schedule)
{
    struct batch *batch = schedule->batch;
    batch->slot_limit = MAX(batch->slot_limit, schedule->footprint.slot_limit);
    schedule->runner->run(schedule->runner);
    batch->round_count = batch->slice_count = batch->step_count = 0;
}

static void add_slice(struct schedule *schedule, uint32_t number)
{
    struct batch *batch = schedule->batch;
    struct lane *lane = &schedule->lanes[number];
    batch->slices[batch->slice_count++] = (struct slice){.lane = number,
                                                         .first_step = batch->step_count,
                                                         .step_count = lane->step_count,
                                                         .ends_thread = lane->ends};
    lane->next_step = batch->step_count;
    batch->step_count += lane->step_count;
    VECTOR_EACH (slot, &lane->spare_slots)
        VECTOR_PUSH(&schedule->spare_slots, *slot);
    lane->spare_slots.count = lane->step_count = 0;
    lane->growth = lane->peak_growth = 0;
    lane->is_running = !lane->ends;
    lane->ends = false;
}

static void sort_steps(struct schedule *schedule)
{
    struct step *steps = schedule->batch->steps;
    if (schedule->active_count == 1) {
        memcpy(steps + schedule->lanes[schedule->active[0]].next_step, schedule->staged,
               schedule->staged_count * sizeof *steps);
        return;
    }
    for (size_t i = 0; i < schedule->staged_count; i++)
        steps[schedule->lanes[schedule->staged_lanes[i]].next_step++] = schedule->staged[i];
}

static void end_round(struct schedule *schedule, bool is_sampled)
{
    struct batch *batch = schedule->batch;
    if (batch->round_count == BATCH_ROUNDS ||
        batch->slice_count + schedule->active_count > BATCH_SLICES ||
        batch->step_count + schedule->staged_count > BATCH_STEPS)
        run_batch(schedule);
    batch->rounds[batch->round_count++] =
        (struct round){.first_slice = batch->slice_count,
                       .slice_count = (uint32_t)schedule->active_count,
                       .is_sampled = is_sampled,
                       .time_ns = schedule->time_ns,
                       .live_bytes = schedule->live_bytes};
    for (size_t i = 0; i < schedule->active_count; i++)
        add_slice(schedule, schedule->active[i]);
    sort_steps(schedule);

    schedule->round++;
    schedule->active_count = schedule->staged_count = 0;
    schedule->worst_bytes = schedule->round_peak_bytes = schedule->live_bytes;
    for (size_t i = 0; i < schedule->deferred_count; i++) {
        const struct deferred *deferred = &schedule->deferred[i];
        struct lane *lane = stage(schedule, deferred->lane, deferred->step);
        VECTOR_PUSH(&lane->spare_slots, deferred->step.slot);
    }
    schedule->deferred_count = schedule->deferred_bytes = 0;
}

static inline uint64_t slack_of(const struct schedule *schedule)
{
    return MAX(LEAST_SLACK, schedule->footprint.peak_bytes / SLACK_DIVISOR);
}

/* Deferred frees run beside the next round's allocations, unless they hold too much. */
static void next_round(struct schedule *schedule)
{
    bool holds_much = schedule->deferred_bytes > 2 * slack_of(schedule);
    end_round(schedule, false);
    if (holds_much)
        end_round(schedule, false);
}

static void sample(struct schedule *schedule)
{
    if (schedule->deferred_count)
        end_round(schedule, false);
    end_round(schedule, true);
    plan_sample(schedule);
}

/* The same steps are timed under every allocator. */
static inline struct step step_of(const struct schedule *schedule, enum step_kind kind,
                                  uint64_t size)
{
    uint64_t dice = hash_mix(0, schedule->footprint.events);
    return (struct step){.size = size, .kind = kind, .is_timed = !(dice >> (64 - TIMED_BITS))};
}

static inline void grow(struct schedule *schedule, uint32_t number, int64_t bytes)
{
    struct lane *lane = &schedule->lanes[number];
    uint64_t live = schedule->live_bytes + bytes;
    int64_t rise = MAX(0, lane->growth + bytes - lane->peak_growth);
    if (UNLIKELY(rise && schedule->worst_bytes + rise >
                             MAX(schedule->round_peak_bytes, live) + slack_of(schedule))) {
        next_round(schedule);
        rise = MAX(0, bytes);
    }
    lane->growth += bytes;
    lane->peak_growth += rise;
    schedule->worst_bytes += rise;
    schedule->live_bytes = live;
    schedule->round_peak_bytes = MAX(schedule->round_peak_bytes, live);
    if (live > schedule->footprint.peak_bytes) {
        schedule->footprint.peak_bytes = live;
        schedule->footprint.peak_event = schedule->footprint.events;
    }
}

static inline uint32_t take_slot(struct schedule *schedule, struct lane *lane)
{
    if (lane->spare_slots.count)
        return lane->spare_slots.items[--lane->spare_slots.count];
    if (schedule->spare_slots.count)
        return schedule->spare_slots.items[--schedule->spare_slots.count];
    return schedule->footprint.slot_limit++;
}

static inline void allocate(struct schedule *schedule, const struct allocs_event *event,
                            uint32_t number)
{
    static const uint8_t kinds[ALLOCS_FUNCTIONS] = {
        [ALLOCS_CALLOC] = STEP_CALLOC, [ALLOCS_NEW] = STEP_NEW, [ALLOCS_NEW_ARRAY] = STEP_NEW};
    grow(schedule, number, (int64_t)event->size);
    struct step step = step_of(schedule, kinds[event->function], event->size);
    if (UNLIKELY(allocs_has_alignment(event->function))) {
        step.kind = STEP_ALIGNED;
        step.alignment_log = event->alignment_log;
        schedule->footprint.has_aligned = true;
    }
    step.slot = take_slot(schedule, &schedule->lanes[number]);
    stage(schedule, number, step);
    schedule->blocks[event->block] =
        (struct block){event->size, number, step.kind == STEP_NEW, step.slot, schedule->round};
}

static inline bool is_in_other_slice(const struct schedule *schedule, const struct block *block,
                                     uint32_t number)
{
    return block->lane != number && block->round == schedule->round;
}

static void resize(struct schedule *schedule, const struct allocs_event *event, uint32_t number)
{
    struct block *block = &schedule->blocks[event->block];
    if (is_in_other_slice(schedule, block, number))
        next_round(schedule);
    grow(schedule, number, (int64_t)event->size - (int64_t)block->size);
    struct step step = step_of(schedule, STEP_REALLOC, event->size);
    step.slot = block->slot;
    step.kept_pages = (uint32_t)MIN((uint64_t)block->size / BATCH_PAGE, UINT32_MAX);
    stage(schedule, number, step);
    *block = (struct block){event->size, number, false, step.slot, schedule->round};
}

/* A block goes back the way that it came, whatever name the allocator's aliases gave the call. */
static inline void release(struct schedule *schedule, const struct allocs_event *event,
                           uint32_t number)
{
    const struct block *block = &schedule->blocks[event->block];
    bool is_sized = block->is_from_new && (event->function == ALLOCS_DELETE_SIZED ||
                                           event->function == ALLOCS_DELETE_ARRAY_SIZED);
    struct step step = is_sized
                           ? step_of(schedule, STEP_DELETE_SIZED, block->size)
                           : step_of(schedule, block->is_from_new ? STEP_DELETE : STEP_FREE, 0);
    step.slot = block->slot;
    schedule->live_bytes -= block->size;
    if (is_in_other_slice(schedule, block, number)) {
        schedule->deferred[schedule->deferred_count++] = (struct deferred){step, number};
        schedule->deferred_bytes += block->size;
        return;
    }
    struct lane *lane = stage(schedule, number, step);
    lane->growth -= (int64_t)block->size;
    VECTOR_PUSH(&lane->spare_slots, block->slot);
}

static void end_thread(struct schedule *schedule, uint32_t number)
{
    if (schedule->deferred_count)
        next_round(schedule);
    if (!number || !schedule->lanes[number].is_running)
        return;
    activate(schedule, number)->ends = true;
    end_round(schedule, false);
}

static inline void add_event(struct schedule *schedule, const struct allocs_event *event)
{
    uint32_t number = event->thread % BATCH_LANES;
    if (event->action > ALLOCS_RESIZE_EARLIER) {
        if (event->action == ALLOCS_NOTE)
            end_thread(schedule, number);
        return;
    }
    if (UNLIKELY(schedule->staged_count + schedule->deferred_count == ROUND_STEPS))
        next_round(schedule);
    schedule->footprint.events++;
    if (event->action == ALLOCS_RELEASE)
        release(schedule, event, number);
    else if (event->action == ALLOCS_RESIZE)
        resize(schedule, event, number);
    else
        allocate(schedule, event, number);
    schedule->time_ns = event->time_ns;

    bool has_swung =
        schedule->live_bytes - schedule->sampled_bytes + schedule->swing > 2 * schedule->swing;
    if (UNLIKELY(has_swung || schedule->footprint.events == schedule->next_sample)) {
        schedule->swings += has_swung;
        sample(schedule);
    }
}

void schedule_add(struct schedule *schedule, const struct allocs_event *events, size_t count,
                  uint32_t block_limit)
{
    if (block_limit >= schedule->block_capacity) {
        schedule->block_capacity = 2 * (size_t)block_limit + 1;
        schedule->blocks =
            alloc_resize(schedule->blocks, schedule->block_capacity, sizeof *schedule->blocks);
    }
    for (size_t i = 0; i < count; i++) {
        if (i + LOOK_AHEAD < count)
            __builtin_prefetch(&schedule->blocks[events[i + LOOK_AHEAD].block]);
        add_event(schedule, &events[i]);
    }
}

struct footprint schedule_finish(struct schedule *schedule)
{
    sample(schedule);
    run_batch(schedule);
    struct footprint footprint = schedule->footprint;
    for (size_t i = 0; i < BATCH_LANES; i++)
        VECTOR_FREE(&schedule->lanes[i].spare_slots);
    VECTOR_FREE(&schedule->spare_slots);
    free(schedule->blocks);
    free(schedule);
    return footprint;
}
