/* Reads the threads' rings, and merges their records in time order. The tracee can write anything
 * to a ring at any time, so each record is copied before it is checked. */
#pragma once

#include "agent/protocol.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct ring {
    struct agent_thread *shared;
    const uint8_t *bytes;
    uint32_t size;
    uint32_t tid;
    uint64_t since_ns;
    struct buffer
        *known_stacks; /* the native frames of each of the agent's; NULL until there is one */
    bool may_grow;
    bool crowded;        /* it may grow, and has been found half full; the thread owes a stop */
    size_t index;        /* among the drain's */
    unsigned idle_looks; /* for the sake of other threads' stops, since it last had a record */

    uint64_t tail, head, lost;
    uint64_t next_time; /* of the record at `tail` */
};

struct drain {
    struct record_consumer *consumer;
    struct reporter *reporter;
    /* With many threads, looking at every ring would make each stop slow. So one that has long been
     * empty goes to sleep, and its thread owes a stop to wake it. Those that are awake come first.
     */
    VECTOR(struct ring *) rings;
    size_t awake;
    uint64_t next_sweep_ns; /* when those asleep are looked at too */

    VECTOR(struct ring *) heap; /* those with records to merge, by `next_time` */
    struct buffer copy;
    uint64_t last_ns;     /* no record goes back in time */
    uint64_t pause_ns;    /* what drain_all() last advised */
    uint16_t shown_depth; /* of application frames */
    bool saw_damage;
    bool is_paused; /* records from elsewhere go ahead of those in the rings */

    /* The processor's counter against the monotonic clock: the first reading, and a recent one. */
    bool uses_counter;
    struct clock_reading {
        uint64_t count, ns;
    } first, recent;
    double ns_per_count;
};

void drain_init(struct drain *drain, struct record_consumer *consumer, struct reporter *reporter);
void drain_free(struct drain *drain);

/* The ring has no room until it is given its bytes, which the tracee has at `remote`. It must be
 * empty to be given others. */
struct ring *drain_add_ring(struct drain *drain, struct agent_thread *shared, uint32_t tid);
void drain_set_bytes(struct ring *ring, const void *bytes, address_t remote, uint32_t size);
void drain_remove_ring(struct drain *drain, struct ring *ring);

/* Its thread has stopped or ended. */
void drain_wake_ring(struct drain *drain, struct ring *ring);

/* Passes on all that has been recorded up to now. Returns how long it can wait to be called again.
 */
uint64_t drain_all(struct drain *drain);

/* Passes on a record from elsewhere, after those of the rings. */
void drain_insert(struct drain *drain, const struct record *record);

/* Passes on a record at once. Unless it is RECORD_LATE, it is no earlier than the last. */
void drain_pass_on(struct drain *drain, struct record *record);

/* The present in the agent's clock, which this also measures against ours. */
uint64_t drain_now(struct drain *drain);

/* From the agent's clock to nanoseconds, and back. */
uint64_t drain_time_ns(const struct drain *drain, uint64_t time);
uint64_t drain_duration_ns(const struct drain *drain, uint64_t duration);
uint64_t drain_duration(const struct drain *drain, uint64_t ns);
