/* Waits for room in a ring, and publishes records. */
#include "agent/agent.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>

enum { PAUSE_NS = 50 * 1000 };

/* Returns false if there will be no room. */
static bool await_room(struct agent_thread *thread, size_t size)
{
    for (;;) {
        thread->tail_seen = AGENT_LOAD(thread->tail);
        if (thread->written + size - thread->tail_seen <= thread->ring_size)
            return true;
        /* What is not yet published cannot be consumed. */
        if (agent_state.drops || thread->tail_seen == thread->head ||
            !AGENT_LOAD(agent_state.active))
            return false;
        if (agent_tracer_is_gone()) {
            __atomic_store_n(&agent_state.active, 0, __ATOMIC_RELEASE);
            thread->owes_stop = 0;
            return false;
        }
        if (AGENT_LOAD(agent_state.confined))
            machine_relax();
        else
            machine_syscall(SYS_futex, (uint64_t)&thread->tail, FUTEX_WAIT_PRIVATE,
                            (uint32_t)thread->tail_seen,
                            (uint64_t) & (struct timespec){0, PAUSE_NS});
    }
}

struct record *ring_reserve_slowly(struct agent_thread *thread, size_t size)
{
    uint8_t *ring = (uint8_t *)thread->ring;
    size_t offset = thread->written & (thread->ring_size - 1);
    size_t skipped = offset + size > thread->ring_size ? thread->ring_size - offset : 0;
    if (!await_room(thread, skipped + size))
        return NULL;
    if (!skipped)
        return (struct record *)(ring + offset);
    *(uint32_t *)(ring + offset) = RING_WRAPS;
    thread->written += skipped;
    return (struct record *)ring;
}

void ring_finish(struct agent_thread *thread, bool complete)
{
    if (LIKELY(complete)) {
        ring_publish(thread);
    } else {
        thread->written = thread->head;
        __atomic_store_n(&thread->lost, thread->lost + 1, __ATOMIC_RELAXED);
    }
}

void ring_send(struct agent_thread *thread, const struct record *header)
{
    struct record *record = ring_reserve(thread, sizeof *record);
    if (!record)
        return;
    *record = *header;
    ring_add(thread, record, 0);
    ring_publish(thread);
}
