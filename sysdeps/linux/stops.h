/* Waiting for traced threads, and telling their stops apart. */
#pragma once

#include "base/vector.h"

#include <sys/types.h>

enum stop_kind {
    STOP_EXITED,    /* the thread is gone */
    STOP_SIGNAL,    /* it is about to get `signal` */
    STOP_GROUP,     /* job control has stopped it */
    STOP_INTERRUPT, /* we asked for it; or the thread is new, or continued after job control */
    STOP_SYSCALL,   /* entry, exit, or our seccomp filter */
    STOP_CLONE,     /* it has made a thread or a process */
    STOP_EXEC,
};

struct stop {
    pid_t tid;
    int status; /* of waitpid */
    enum stop_kind kind;
    int signal;
};

struct stop stop_classify(pid_t tid, int status);

/* Stops that have been taken from the kernel and not yet handled. All zeroes is empty. */
struct stop_queue {
    VECTOR(struct stop) stops;
    size_t next;
    bool is_fixed;  /* it does not grow */
    bool childless; /* the last look found that no child or tracee is left */

    /* Called while /proc still knows a thread that has ended. May be NULL. */
    void (*before_reaping)(struct stop_queue *queue, pid_t tid);
};

/* The body must not change the queue. */
#define STOP_QUEUE_EACH(each, queue)                                                               \
    for (const struct stop *(each) = (queue)->stops.items ? (queue)->stops.items + (queue)->next   \
                                                          : NULL;                                  \
         (each) && (each) < (queue)->stops.items + (queue)->stops.count; (each)++)

void stop_queue_free(struct stop_queue *queue);

/* For when the heap cannot be trusted: forgets the stops, and from now on keeps them in static
 * memory. Past 65,536 they are dropped. */
void stop_queue_fix(struct stop_queue *queue);

/* Takes all the stops that the kernel has, or at most `most`, without blocking. The kernel always
 * offers the same threads first, so taking one at a time would starve the rest. */
void stop_queue_collect(struct stop_queue *queue, size_t most);

/* Takes the stop of one thread, if it has one. */
void stop_queue_collect_from(struct stop_queue *queue, pid_t tid);

/* Is that quick however many threads are traced? */
bool stops_are_found_by_id(void);

bool stop_queue_has(const struct stop_queue *queue, pid_t tid);
bool stop_queue_pop(struct stop_queue *queue, struct stop *stop);
void stop_queue_push(struct stop_queue *queue, const struct stop *stop);

static inline size_t stop_queue_size(const struct stop_queue *queue)
{
    return queue->stops.count - queue->next;
}

static inline bool stop_queue_is_empty(const struct stop_queue *queue)
{
    return !stop_queue_size(queue);
}

/* Blocks for the next stop of one thread, and leaves those of others in the queue. */
bool stop_queue_await(struct stop_queue *queue, pid_t tid, struct stop *stop);

/* Sleeps until there may be a stop, a signal handler has run, or the time is up. SIGCHLD must be
 * blocked. Returns one of the threads that have stopped, or 0. */
pid_t stops_sleep(uint64_t timeout_ns);
