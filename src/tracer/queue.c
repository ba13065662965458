#include "tracer/queue.h"

#include "base/clock.h"
#include "recorder/locations.h"
#include "tracer/losses.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum {
    CHUNK_SIZE = 64 << 10,
    USUAL_BYTES = 1 << 20, /* enough to keep the output thread busy, and to stay in the cache */
    MAX_SAID = 4096,
    KIND_MESSAGE = 0, /* no record has it */
};

/* An idle output thread is woken at most this often. */
static const uint64_t wake_interval_ns = 2 * NS_PER_MS;

/* An output thread that has taken a chunk this recently is only busy, and worth waiting for. */
static const uint64_t busy_ns = 5 * NS_PER_MS;

/* A reader that has taken nothing for this long has stopped. */
static const uint64_t stopped_ns = 250 * NS_PER_MS;

/* The chunks of a burst are kept for so long after it. */
static const uint64_t spare_ns = 100 * NS_PER_MS;

struct chunk {
    struct chunk *next;
    size_t size, capacity;
    bool ends_with_flush;
    _Alignas(RECORD_ALIGNMENT) uint8_t bytes[];
};

struct queue {
    /* The engines' thread's. */
    struct record_consumer consumer;
    struct reporter reporter;
    struct chunk *filling;
    uint64_t next_wake_ns, deadline_ns, last_ns;
    bool is_full;
    bool is_flushed; /* nothing has been added since the last flush */
    struct losses losses;

    struct trace_viewer *viewer;
    const volatile sig_atomic_t *leave;
    bool may_wait, in_step;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t has_chunk, has_room;
    struct chunk *first, **last, *spare;
    size_t bytes; /* of chunks that are queued or being passed on */
    size_t spare_bytes;
    uint64_t spares_until_ns; /* 0 if there has been no burst since they were last freed */
    size_t most_bytes; /* before a command waits; more while locating has to be caught up on */
    uint64_t taken_ns;
    bool is_satisfied, is_closed;

    /* Atomic. */
    uint64_t written_ns;
    bool is_locating; /* the output thread, in this chunk */

    /* The output thread's. */
    struct buffer answer;
    struct reporter locating_reporter;
    struct map said; /* by the hash of a message, the reporter that has said it */
};

/* The engines' side. */

static struct chunk *chunk_new(struct queue *queue, size_t room)
{
    struct chunk *chunk = room <= CHUNK_SIZE ? queue->spare : NULL;
    size_t capacity = MAX(room, CHUNK_SIZE);
    if (chunk) {
        queue->spare = chunk->next;
        queue->spare_bytes -= CHUNK_SIZE;
    } else {
        chunk = alloc_pages(sizeof *chunk + capacity);
    }
    *chunk = (struct chunk){.capacity = capacity};
    return chunk;
}

static void free_chunks(struct chunk *chunk)
{
    for (struct chunk *next; chunk; chunk = next) {
        next = chunk->next;
        munmap(chunk, sizeof *chunk + chunk->capacity);
    }
}

static void wait_until(struct queue *queue, pthread_cond_t *condition, uint64_t until_ns)
{
    struct timespec time = {(time_t)(until_ns / NS_PER_SECOND), (long)(until_ns % NS_PER_SECOND)};
    pthread_cond_timedwait(condition, &queue->lock, &time);
}

static bool reader_has_stopped(const struct queue *queue, uint64_t now)
{
    uint64_t written_ns = __atomic_load_n(&queue->written_ns, __ATOMIC_RELAXED);
    return now > MAX(queue->taken_ns, written_ns) + stopped_ns;
}

static bool should_wait(const struct queue *queue, bool until_empty, uint64_t now)
{
    if (*queue->leave || now >= queue->deadline_ns)
        return false;
    if (queue->may_wait && until_empty)
        return queue->bytes > 0;
    if (queue->may_wait)
        return queue->bytes > queue->most_bytes &&
               (queue->bytes >= QUEUE_MAX_BYTES ||
                !__atomic_load_n(&queue->is_locating, __ATOMIC_RELAXED));
    if (queue->bytes >= QUEUE_MAX_BYTES)
        return !queue->is_full && !reader_has_stopped(queue, now);
    return queue->bytes > USUAL_BYTES && now < queue->taken_ns + busy_ns;
}

static void wait_for_room(struct queue *queue, bool until_empty)
{
    for (uint64_t now; should_wait(queue, until_empty, now = clock_now_ns());)
        wait_until(queue, &queue->has_room, now + busy_ns);
}

/* Hands over the chunk that is being filled, and starts one with `room`. An output thread that is
 * behind would not come to a part of a chunk any sooner, so that is handed over only `always`. */
static void publish(struct queue *queue, size_t room, bool always, bool with_flush)
{
    pthread_mutex_lock(&queue->lock);
    if (always || !queue->bytes) {
        struct chunk *chunk = queue->filling;
        chunk->ends_with_flush = with_flush;
        *queue->last = chunk;
        queue->last = &chunk->next;
        if (!queue->bytes)
            queue->taken_ns = clock_now_ns();
        queue->bytes += chunk->capacity;
        pthread_cond_signal(&queue->has_chunk);
        wait_for_room(queue, with_flush && queue->in_step);
        queue->filling = chunk_new(queue, room);
    }
    /* Once calls are lost, half the queue must empty before any is kept again. What is never lost,
     * such as the births of threads, must not fill the memory either. */
    if (!queue->may_wait)
        queue->is_full = queue->bytes >= (queue->is_full ? QUEUE_MAX_BYTES / 2 : QUEUE_MAX_BYTES);
    queue->consumer.satisfied = queue->is_satisfied || queue->bytes >= 2 * (size_t)QUEUE_MAX_BYTES;
    pthread_mutex_unlock(&queue->lock);
}

static inline void *reserve(struct queue *queue, size_t size)
{
    size = align_up(size, RECORD_ALIGNMENT);
    if (UNLIKELY(size > queue->filling->capacity - queue->filling->size))
        publish(queue, size, true, false);
    struct chunk *chunk = queue->filling;
    chunk->size += size;
    queue->is_flushed = false;
    return chunk->bytes + chunk->size - size;
}

static void tell_losses(struct queue *queue, uint32_t thread)
{
    for (struct record loss; losses_next(&queue->losses, thread, &loss);) {
        loss.time_ns = queue->last_ns;
        memcpy(reserve(queue, sizeof loss), &loss, sizeof loss);
    }
}

static bool loses(struct queue *queue, const struct record *record)
{
    if (!queue->is_full || record->kind == RECORD_EXEC)
        tell_losses(queue, 0);
    else if (record->kind == RECORD_EXIT)
        tell_losses(queue, record->thread);
    return losses_take(&queue->losses, record, queue->is_full);
}

static void consume(struct record_consumer *consumer, const struct record *record)
{
    struct queue *queue = CONTAINER_OF(consumer, struct queue, consumer);
    queue->last_ns = MAX(queue->last_ns, record->time_ns);
    if (UNLIKELY(queue->is_full || losses_are_pending(&queue->losses) ||
                 record_goes_before_call(record)) &&
        loses(queue, record))
        return;
    memcpy(reserve(queue, record->size), record, record->size);
    if (UNLIKELY(record->time_ns >= queue->next_wake_ns) && !queue->in_step) {
        queue->next_wake_ns = record->time_ns + wake_interval_ns;
        publish(queue, 0, false, false);
    }
}

static void flush(struct record_consumer *consumer)
{
    struct queue *queue = CONTAINER_OF(consumer, struct queue, consumer);
    if (!queue->is_full)
        tell_losses(queue, 0);
    if (!queue->in_step || !queue->is_flushed)
        publish(queue, 0, queue->in_step, true);
    queue->is_flushed = true;
}

static void say(struct reporter *reporter, const char *message)
{
    struct queue *queue = CONTAINER_OF(reporter, struct queue, reporter);
    if (!queue->filling) {
        queue->viewer->reporter->say(queue->viewer->reporter, message);
        return;
    }
    size_t size = strlen(message) + 1;
    struct record *record = reserve(queue, sizeof *record + size);
    *record = (struct record){.size = (uint32_t)(sizeof *record + size), .kind = KIND_MESSAGE};
    memcpy(record->payload, message, size);
    publish(queue, 0, queue->in_step, queue->in_step);
}

/* Both threads may come to read a file, and find the same fault in it. */
static void say_unless_other_has(struct queue *queue, struct reporter *self, const char *message)
{
    uint64_t key = hash_bytes(message, strlen(message));
    const struct reporter *first = map_get(&queue->said, key);
    if (!first && queue->said.count < MAX_SAID)
        map_put(&queue->said, key, self);
    if (!first || first == self)
        queue->viewer->reporter->say(queue->viewer->reporter, message);
}

static void say_while_locating(struct reporter *reporter, const char *message)
{
    say_unless_other_has(CONTAINER_OF(reporter, struct queue, locating_reporter), reporter,
                         message);
}

struct queue *queue_new(const struct trace_config *config, struct trace_viewer *viewer,
                        const volatile sig_atomic_t *leave)
{
    struct queue *queue = NEW(struct queue);
    *queue = (struct queue){.consumer = {.consume = consume, .flush = flush},
                            .reporter = {say},
                            .locating_reporter = {say_while_locating},
                            .deadline_ns = UINT64_MAX,
                            .most_bytes = USUAL_BYTES,
                            .viewer = viewer,
                            .leave = leave,
                            .may_wait = trace_may_wait_for_reader(config),
                            .in_step = config->in_step,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .last = &queue->first};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&queue->has_chunk, &attributes);
    pthread_cond_init(&queue->has_room, &attributes);
    queue->filling = chunk_new(queue, 0);
    if (!queue->may_wait)
        viewer->note_writes(viewer, &queue->written_ns);
    return queue;
}

void queue_free(struct queue *queue)
{
    queue->viewer->note_writes(queue->viewer, NULL);
    free_chunks(queue->filling);
    free_chunks(queue->first);
    free_chunks(queue->spare);
    losses_free(&queue->losses);
    buffer_free(&queue->answer);
    map_free(&queue->said);
    free(queue);
}

struct record_consumer *queue_consumer(struct queue *queue)
{
    return &queue->consumer;
}

struct reporter *queue_reporter(struct queue *queue)
{
    return &queue->reporter;
}

void queue_set_deadline(struct queue *queue, uint64_t deadline_ns)
{
    queue->deadline_ns = deadline_ns;
}

void queue_close(struct queue *queue)
{
    queue->deadline_ns = 0;
    tell_losses(queue, 0);
    publish(queue, 0, true, false);
    free_chunks(queue->filling);
    queue->filling = NULL;
    pthread_mutex_lock(&queue->lock);
    queue->is_closed = true;
    pthread_cond_signal(&queue->has_chunk);
    pthread_mutex_unlock(&queue->lock);
}

/* The output thread's side. */

static const struct record *locate(struct queue *queue, const struct record *request)
{
    __atomic_store_n(&queue->is_locating, true, __ATOMIC_RELAXED);
    return location_answer(request, &queue->locating_reporter, &queue->answer);
}

static void pass_on(struct queue *queue, const struct chunk *chunk)
{
    struct record_consumer *consumer = queue->viewer->consumer;
    for (size_t at = 0; at < chunk->size;) {
        const struct record *record = (const struct record *)(chunk->bytes + at);
        __builtin_prefetch(chunk->bytes + at + 512);
        if (UNLIKELY(record->kind == KIND_MESSAGE))
            say_unless_other_has(queue, &queue->reporter, (const char *)record->payload);
        else if (UNLIKELY(record->kind == RECORD_LOCATION_REQUEST))
            consumer->consume(consumer, locate(queue, record));
        else
            consumer->consume(consumer, record);
        at += align_up(record->size, RECORD_ALIGNMENT);
    }
    if (chunk->ends_with_flush)
        consumer->flush(consumer);
}

static void retire(struct queue *queue, struct chunk *chunk)
{
    bool has_located = __atomic_exchange_n(&queue->is_locating, false, __ATOMIC_RELAXED);
    queue->most_bytes = has_located ? queue->bytes : queue->most_bytes - CHUNK_SIZE / 2;
    queue->most_bytes = MIN(MAX(queue->most_bytes, USUAL_BYTES), QUEUE_MAX_BYTES);
    queue->bytes -= chunk->capacity;
    queue->taken_ns = clock_now_ns();
    queue->is_satisfied = queue->viewer->consumer->satisfied;
    if (queue->bytes || chunk->size > CHUNK_SIZE / 4)
        queue->spares_until_ns = queue->taken_ns + spare_ns;
    if (chunk->capacity == CHUNK_SIZE && queue->spare_bytes < USUAL_BYTES) {
        chunk->next = queue->spare;
        queue->spare = chunk;
        queue->spare_bytes += CHUNK_SIZE;
    } else {
        chunk->next = NULL;
        free_chunks(chunk);
    }
    if (queue->bytes <= USUAL_BYTES / 2 || queue->bytes > 2 * (size_t)USUAL_BYTES)
        pthread_cond_signal(&queue->has_room);
}

static void await_chunk(struct queue *queue)
{
    if (!queue->spares_until_ns) {
        pthread_cond_wait(&queue->has_chunk, &queue->lock);
    } else if (clock_now_ns() < queue->spares_until_ns) {
        wait_until(queue, &queue->has_chunk, queue->spares_until_ns);
    } else {
        free_chunks(queue->spare);
        queue->spare = NULL;
        queue->spare_bytes = queue->spares_until_ns = 0;
    }
}

void queue_run(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->first || !queue->is_closed) {
        struct chunk *chunk = queue->first;
        if (!chunk) {
            await_chunk(queue);
            continue;
        }
        queue->first = chunk->next;
        if (!queue->first)
            queue->last = &queue->first;
        pthread_mutex_unlock(&queue->lock);
        pass_on(queue, chunk);
        pthread_mutex_lock(&queue->lock);
        retire(queue, chunk);
    }
    pthread_mutex_unlock(&queue->lock);
}
