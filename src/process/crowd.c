#include "process/crowd.h"

#include "base/clock.h"

/* Asking every thread by id costs about as much as this many walks. */
enum { MAX_WALKS = 8, REST_PER_WALK = 6 };

/* A walk may seem long because we were preempted. */
static const uint64_t longest_rest_ns = 2 * NS_PER_MS;

void crowd_expect(struct crowd *crowd, pid_t tid)
{
    for (size_t i = 0; i < CROWD_LIKELY; i++)
        if (crowd->likely[i] == tid)
            return;
    if (tid)
        crowd->likely[crowd->oldest++ % CROWD_LIKELY] = tid;
}

/* The walk that finds nothing is the last, since a new thread may not have a task yet. */
static void sweep(struct crowd *crowd, const struct map *tasks, struct stop_queue *stops)
{
    for (size_t walks = 1;; walks++) {
        size_t before = stop_queue_size(stops);
        uint64_t start = clock_now_ns();
        stop_queue_collect(stops, 1);
        if (stop_queue_size(stops) == before) {
            uint64_t now = clock_now_ns();
            crowd->next_sweep_ns = now + MIN(REST_PER_WALK * (now - start), longest_rest_ns);
            return;
        }
        if (walks % MAX_WALKS == 0)
            MAP_EACH (entry, tasks)
                stop_queue_collect_from(stops, (pid_t)entry->key);
    }
}

void crowd_collect(struct crowd *crowd, const struct map *tasks, struct stop_queue *stops)
{
    for (size_t i = 0; i < CROWD_LIKELY; i++)
        if (crowd->likely[i])
            stop_queue_collect_from(stops, crowd->likely[i]);
    crowd->has_swept = clock_now_ns() >= crowd->next_sweep_ns;
    if (crowd->has_swept)
        sweep(crowd, tasks, stops);
}

/* One SIGCHLD may stand for several stops, and names only the first. */
void crowd_sleep(struct crowd *crowd, uint64_t most_ns)
{
    uint64_t now = clock_now_ns();
    if (!crowd->has_swept)
        most_ns = MIN(most_ns, crowd->next_sweep_ns - MIN(now, crowd->next_sweep_ns));
    crowd_expect(crowd, stops_sleep(most_ns));
}
