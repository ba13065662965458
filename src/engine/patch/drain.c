#include "engine/patch/drain.h"

#include "base/clock.h"
#include "sysdeps/counter.h"

#include <fcntl.h>
#include <unistd.h>

/* Reading a ring right behind its writer makes the two cores fight over each cache line. */
static const uint64_t shortest_pause_ns = 60 * NS_PER_US, longest_pause_ns = 4 * NS_PER_MS;

enum { RELEASE_STEP = 32 * 1024, READINGS = 3 };

static bool kernel_trusts_counter(void)
{
    char name[64] = "";
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, name, sizeof name - 1);
    close(fd);
    name[strcspn(name, "\n")] = '\0';
    return size > 0 && !strcmp(name, counter_clocksource);
}

/* The quickest of a few tries is the one that was not interrupted. */
static struct clock_reading read_clocks(void)
{
    struct clock_reading best = {0};
    uint64_t quickest = UINT64_MAX;
    for (int i = 0; i < READINGS; i++) {
        uint64_t before = counter_read(), ns = clock_now_ns();
        uint64_t took = counter_read() - before;
        if (took < quickest)
            best = (struct clock_reading){before + took / 2, ns};
        quickest = MIN(quickest, took);
    }
    return best;
}

void drain_init(struct drain *drain, struct record_consumer *consumer, struct reporter *reporter)
{
    *drain = (struct drain){.consumer = consumer,
                            .reporter = reporter,
                            .uses_counter = kernel_trusts_counter(),
                            .ns_per_count = 1};
    if (drain->uses_counter)
        drain->first = drain->recent = read_clocks();
}

void drain_free(struct drain *drain)
{
    VECTOR_FREE(&drain->rings);
    VECTOR_FREE(&drain->heap);
    buffer_free(&drain->copy);
}

uint64_t drain_now(struct drain *drain)
{
    if (!drain->uses_counter)
        return clock_now_ns();
    uint64_t count = counter_read();
    uint64_t span = drain->recent.count - drain->first.count, age = count - drain->recent.count;
    if (age > span / 4 || (double)age * drain->ns_per_count > 10.0 * NS_PER_MS) {
        drain->recent = read_clocks();
        drain->ns_per_count = (double)(drain->recent.ns - drain->first.ns) /
                              (double)(drain->recent.count - drain->first.count);
    }
    return count;
}

uint64_t drain_time_ns(const struct drain *drain, uint64_t time)
{
    if (!drain->uses_counter)
        return time;
    double offset = (double)(int64_t)(time - drain->recent.count) * drain->ns_per_count;
    return offset > -1e18 && offset < 1e18 ? drain->recent.ns + (uint64_t)(int64_t)offset : 0;
}

uint64_t drain_duration_ns(const struct drain *drain, uint64_t duration)
{
    return (uint64_t)MIN((double)duration * drain->ns_per_count, 1e18);
}

uint64_t drain_duration(const struct drain *drain, uint64_t ns)
{
    return (uint64_t)MIN((double)ns / drain->ns_per_count, 1e18);
}

static void move_ring(struct drain *drain, struct ring *ring, size_t index)
{
    struct ring *other = drain->rings.items[index];
    drain->rings.items[other->index = ring->index] = other;
    drain->rings.items[ring->index = index] = ring;
}

void drain_wake_ring(struct drain *drain, struct ring *ring)
{
    ring->idle_looks = 0;
    if (ring->index >= drain->awake)
        move_ring(drain, ring, drain->awake++);
}

/* Some looks pass between asking for the stop and sleeping, for a thread that was just leaving the
 * agent. By then the looks have cost about as much as the stop will. */
static void lull_idle_rings(struct drain *drain)
{
    enum { MIN_RINGS = 128, LOOKS_TO_ASK = 256, LOOKS_TO_SLEEP = LOOKS_TO_ASK + 16 };
    for (size_t left = drain->rings.count < MIN_RINGS ? 0 : drain->awake; left; left--) {
        struct ring *ring = drain->rings.items[left - 1];
        if (++ring->idle_looks == LOOKS_TO_ASK)
            __atomic_store_n(&ring->shared->owes_stop, 1, __ATOMIC_SEQ_CST);
        else if (ring->idle_looks == LOOKS_TO_SLEEP)
            move_ring(drain, ring, --drain->awake);
    }
}

/* A thread may stay in the agent after it has recorded, as in a hook. */
static void sweep_sleeping_rings(struct drain *drain)
{
    uint64_t now = clock_now_ns();
    if (now < drain->next_sweep_ns)
        return;
    drain->next_sweep_ns = now + 20 * NS_PER_MS;
    for (size_t i = drain->awake; i < drain->rings.count; i++) {
        struct ring *ring = drain->rings.items[i];
        if (__atomic_load_n(&ring->shared->head, __ATOMIC_RELAXED) != ring->tail)
            drain_wake_ring(drain, ring);
    }
}

struct ring *drain_add_ring(struct drain *drain, struct agent_thread *shared, uint32_t tid)
{
    struct ring *ring = NEW(struct ring);
    *ring = (struct ring){
        .shared = shared, .tid = tid, .since_ns = clock_now_ns(), .index = drain->rings.count};
    shared->lost = 0;
    VECTOR_PUSH(&drain->rings, ring);
    drain_wake_ring(drain, ring);
    return ring;
}

void drain_set_bytes(struct ring *ring, const void *bytes, address_t remote, uint32_t size)
{
    struct agent_thread *shared = ring->shared;
    ring->bytes = bytes;
    shared->ring = remote;
    ring->size = shared->ring_size = size;
    ring->head = ring->tail = shared->head = shared->tail = shared->written = shared->tail_seen = 0;
}

void drain_remove_ring(struct drain *drain, struct ring *ring)
{
    if (ring->index < drain->awake)
        move_ring(drain, ring, --drain->awake);
    move_ring(drain, ring, --drain->rings.count);
    for (size_t i = 0; ring->known_stacks && i < AGENT_KNOWN_STACKS; i++)
        buffer_free(&ring->known_stacks[i]);
    free(ring->known_stacks);
    free(ring);
}

void drain_pass_on(struct drain *drain, struct record *record)
{
    if (LIKELY(record->kind == RECORD_TOTALS || !(record->flags & RECORD_LATE)))
        drain->last_ns = record->time_ns = MAX(record->time_ns, drain->last_ns);
    drain->consumer->consume(drain->consumer, record);
}

static void report_loss(struct drain *drain, const struct ring *ring, uint64_t calls)
{
    drain_pass_on(drain, &(struct record){.size = sizeof(struct record),
                                          .kind = RECORD_LOSS,
                                          .thread = ring->tid,
                                          .frame = calls});
}

static void release(struct ring *ring)
{
    __atomic_store_n(&ring->shared->tail, ring->tail, __ATOMIC_RELEASE);
}

static void discard(struct drain *drain, struct ring *ring)
{
    if (!drain->saw_damage)
        report(drain->reporter, "thread %u has written over its own trace; calls are missing",
               ring->tid);
    drain->saw_damage = true;
    ring->tail = ring->head;
}

static inline const volatile struct record *at_tail(const struct ring *ring)
{
    return (const void *)(ring->bytes + (ring->tail & (ring->size - 1)));
}

/* Moves to the ring's next record, and learns its time; false if there is none. */
static inline bool peek(struct drain *drain, struct ring *ring)
{
    while (ring->tail != ring->head) {
        uint64_t to_end = ring->size - (ring->tail & (ring->size - 1));
        uint64_t available = ring->head - ring->tail;
        bool wraps = at_tail(ring)->size == RING_WRAPS;
        if (UNLIKELY(wraps ? to_end > available : MIN(to_end, available) < sizeof(struct record))) {
            discard(drain, ring);
        } else if (wraps) {
            ring->tail += to_end;
        } else {
            ring->next_time = at_tail(ring)->time_ns;
            return true;
        }
    }
    return false;
}

/* A backtrace with a `code` is one of the agent's known stacks, and has no native frames when it
 * comes again. `record` is the drain's copy. Returns the whole record, or NULL. */
static struct record *recall_stack(struct drain *drain, struct ring *ring, struct record *record)
{
    size_t app_size = (size_t)record->probe * sizeof(address_t);
    size_t native_size = record_payload_size(record) - app_size;
    if (record->code > AGENT_KNOWN_STACKS || native_size > KNOWN_STACK_DEPTH * sizeof(address_t))
        return NULL;
    if (!ring->known_stacks)
        ring->known_stacks = alloc_zeroed(AGENT_KNOWN_STACKS, sizeof *ring->known_stacks);
    struct buffer *known = &ring->known_stacks[record->code - 1];
    if (native_size) {
        known->size = 0;
        buffer_add(known, record->payload, native_size);
        return record;
    }
    if (!known->size)
        return NULL;
    record = (struct record *)buffer_reserve(&drain->copy, record->size + known->size);
    memmove(record->payload + known->size, record->payload, app_size);
    memcpy(record->payload, known->bytes, known->size);
    record->size += (uint32_t)known->size;
    return record;
}

/* For a record other than a call or a return. NULL if the agent cannot have sent it. */
static struct record *check_other(struct drain *drain, struct ring *ring, struct record *record)
{
    switch (record->kind) {
    case RECORD_BACKTRACE:
        if (record->code && !(record = recall_stack(drain, ring, record)))
            return NULL;
        record->code = drain->shown_depth;
        return record;
    case RECORD_LOCATION: /* only of an application's frame */
        return record->address >> 63 ? record : NULL;
    case RECORD_VARIABLE:
    case RECORD_LEFT:
    case RECORD_BUCKET:
        return record;
    default:
        return NULL;
    }
}

static inline void take(struct drain *drain, struct ring *ring)
{
    const volatile struct record *shared = at_tail(ring);
    uint64_t size = shared->size, taken = align_up(size, RECORD_ALIGNMENT);
    uint64_t to_end = ring->size - (ring->tail & (ring->size - 1));
    if (UNLIKELY(size < sizeof *shared || size > RECORD_MAX_SIZE || taken > to_end ||
                 taken > ring->head - ring->tail)) {
        discard(drain, ring);
        return;
    }
    __builtin_prefetch((const char *)shared + 1024);
    struct record *record =
        memcpy(buffer_reserve(&drain->copy, taken), (const void *)shared, taken);
    bool is_other = record->kind != RECORD_CALL && record->kind != RECORD_RETURN;
    record->size = (uint32_t)size;
    if (UNLIKELY(is_other) && !(record = check_other(drain, ring, record))) {
        discard(drain, ring);
        return;
    }
    if ((ring->tail + taken) / RELEASE_STEP != ring->tail / RELEASE_STEP)
        release(ring);
    ring->tail += taken;
    record->thread = ring->tid;
    if (LIKELY(ring->next_time))
        record->time_ns = drain_time_ns(drain, ring->next_time);
    else
        record->time_ns = is_other ? 0 : clock_now_ns();
    drain_pass_on(drain, record);
}

static void sift_down(struct ring **heap, size_t count, size_t at)
{
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1]->next_time < heap[child]->next_time;
        if (heap[at]->next_time <= heap[child]->next_time)
            return;
        struct ring *moved = heap[at];
        heap[at] = heap[child];
        heap[child] = moved;
    }
}

/* Returns how full the ring is, in eighths, rounded up. */
static unsigned look_at(struct drain *drain, struct ring *ring)
{
    uint64_t lost = __atomic_load_n(&ring->shared->lost, __ATOMIC_RELAXED);
    if (UNLIKELY(lost > ring->lost))
        report_loss(drain, ring, lost - ring->lost);
    ring->lost = lost;

    ring->head = __atomic_load_n(&ring->shared->head, __ATOMIC_ACQUIRE);
    uint64_t used = ring->head - ring->tail;
    if (!used)
        return 0;
    ring->idle_looks = 0;
    if (used > ring->size || ring->head % RECORD_ALIGNMENT) {
        ring->head = align_down(ring->head, RECORD_ALIGNMENT);
        discard(drain, ring);
    }
    if (peek(drain, ring))
        VECTOR_PUSH(&drain->heap, ring);
    else
        release(ring);
    if (ring->may_grow && used >= ring->size / 2) {
        ring->crowded = true;
        ring->shared->owes_stop = 1;
    }
    return (unsigned)((MIN(used, ring->size) - 1) / (ring->size / 8)) + 1;
}

/* Records after `horizon` wait for the next round, in which an earlier one of another thread may
 * turn up. None can be later than the reading of its ring, unless it has been written over. */
static void merge(struct drain *drain, uint64_t horizon, uint64_t latest)
{
    struct ring **heap = drain->heap.items;
    size_t count = drain->heap.count;
    for (size_t at = count / 2; at > 0; at--)
        sift_down(heap, count, at - 1);
    while (count) {
        struct ring *ring = heap[0];
        if (UNLIKELY(ring->next_time > latest))
            ring->next_time = horizon;
        bool goes_on = ring->next_time <= horizon;
        if (LIKELY(goes_on))
            take(drain, ring);
        if (UNLIKELY(!goes_on || !peek(drain, ring))) {
            release(ring);
            heap[0] = heap[--count];
        }
        if (count > 1)
            sift_down(heap, count, 0);
    }
    drain->heap.count = 0;
}

uint64_t drain_all(struct drain *drain)
{
    if (!drain->rings.count)
        return UINT64_MAX;
    uint64_t horizon = drain_now(drain);
    unsigned fullest = 0;
    if (UNLIKELY(drain->awake < drain->rings.count))
        sweep_sleeping_rings(drain);
    for (size_t i = 0; i < drain->awake; i++) {
        unsigned eighths = look_at(drain, drain->rings.items[i]);
        fullest = MAX(fullest, eighths);
    }
    if (drain->heap.count)
        merge(drain, horizon, drain_now(drain));

    /* While records trickle, the pause may as well be long. */
    if (fullest > 1)
        drain->pause_ns = fullest > 2 ? 0 : drain->pause_ns / 2;
    else
        drain->pause_ns =
            MIN(MAX(drain->pause_ns + drain->pause_ns / 4, shortest_pause_ns), longest_pause_ns);
    return drain->pause_ns;
}

void drain_insert(struct drain *drain, const struct record *record)
{
    uint64_t pause_ns = drain->pause_ns;
    if (!drain->is_paused) {
        drain_all(drain);
        lull_idle_rings(drain);
    }
    drain->pause_ns = MIN(pause_ns, drain->pause_ns);
    if (record->time_ns >= drain->last_ns) {
        drain->last_ns = record->time_ns;
        drain->consumer->consume(drain->consumer, record);
    } else {
        drain_pass_on(drain,
                      memcpy(buffer_reserve(&drain->copy, record->size), record, record->size));
    }
}
