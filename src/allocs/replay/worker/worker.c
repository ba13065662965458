/* The program in which an allocator runs: worker ALLOCATOR BATCH_FD SOCKET_FD. It allocates nothing
 * for itself; its tables are shared mappings of a known size, which it leaves out of the RSS. */
#include "allocator.h"
#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { THREAD_STACK = 1 << 20, SPIN_NS = 30000, LOOK_AHEAD = 8, STATUS_SIZE = 16 << 10 };

struct lane {
    struct worker *worker;
    struct slice *slice;
    sem_t start;
    pthread_t thread;
    bool is_running;
};

struct worker {
    struct batch *batch;
    struct allocator allocator;
    void **slots;
    size_t slots_size;
    int slots_fd, status_fd;
    unsigned cores;

    atomic_bool spins; /* there is a core for each thread of the round */
    atomic_uint busy_lanes;
    sem_t round_done;
    struct lane *lanes;
};

static bool fail(struct worker *worker, const char *function, int number)
{
    worker->batch->state = WORKER_SYSTEM;
    worker->batch->error_number = number;
    snprintf(worker->batch->function, sizeof worker->batch->function, "%s", function);
    return false;
}

static inline void *call_allocator(const struct allocator *allocator, struct step step, void *block)
{
    if (step.kind == STEP_MALLOC)
        return allocator->malloc(step.size);
    switch (step.kind) {
    case STEP_FREE:
        allocator->free(block);
        return NULL;
    case STEP_CALLOC:
        return allocator->calloc(1, step.size);
    case STEP_REALLOC:
        return allocator->realloc(block, step.size);
    case STEP_ALIGNED:
        return allocator->aligned ? allocator->aligned((size_t)1 << step.alignment_log, step.size)
                                  : NULL;
    case STEP_NEW:
        return allocator->new_block(step.size);
    default:
        if (step.kind == STEP_DELETE_SIZED && allocator->delete_sized)
            allocator->delete_sized(block, step.size);
        else
            allocator->delete_block(block);
        return NULL;
    }
}

static inline void touch(volatile char *block, struct step step)
{
    for (size_t at = (size_t)step.kept_pages * BATCH_PAGE; at < step.size; at += BATCH_PAGE)
        block[at] = 1;
    block[step.size - 1] = 1;
}

static void run_slice(const struct worker *worker, struct slice *slice)
{
    const struct allocator allocator = worker->allocator;
    struct step *steps = worker->batch->steps + slice->first_step;
    void **slots = worker->slots;
    bool touches = worker->batch->touches;
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0, count = slice->step_count; i < count; i++) {
        struct step step = steps[i];
        if (i + LOOK_AHEAD < count)
            __builtin_prefetch(&slots[steps[i + LOOK_AHEAD].slot]);
        void *block = slots[step.slot];
        uint64_t before_ns = UNLIKELY(step.is_timed) ? clock_now_ns() : 0;
        block = call_allocator(&allocator, step, block);
        if (UNLIKELY(step.is_timed))
            steps[i].size = clock_now_ns() - before_ns;
        slots[step.slot] = block;
        if (block && step.size && touches)
            touch(block, step);
        else if (UNLIKELY(!block && step.size && step.kind != STEP_DELETE_SIZED))
            slice->refusals++;
    }
    slice->cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void await(const struct worker *worker, sem_t *semaphore)
{
    for (uint64_t end_ns = clock_now_ns() + SPIN_NS; worker->spins && clock_now_ns() < end_ns;)
        if (sem_trywait(semaphore) == 0)
            return;
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    struct worker *worker = lane->worker;
    for (bool ends = false; !ends;) {
        await(worker, &lane->start);
        ends = lane->slice->ends_thread;
        run_slice(worker, lane->slice);
        if (atomic_fetch_sub(&worker->busy_lanes, 1) == 1)
            sem_post(&worker->round_done);
    }
    return NULL;
}

static bool start_lane(struct worker *worker, struct lane *lane)
{
    *lane = (struct lane){.worker = worker, .is_running = true};
    sem_init(&lane->start, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    int failure = pthread_create(&lane->thread, &attributes, run_lane, lane);
    pthread_attr_destroy(&attributes);
    return !failure || fail(worker, "pthread_create", failure);
}

static bool run_round(struct worker *worker, const struct round *round)
{
    struct slice *first = worker->batch->slices + round->first_slice, *own = NULL;
    struct slice *end = first + round->slice_count;
    for (struct slice *slice = first; slice < end; slice++) {
        struct lane *lane = &worker->lanes[slice->lane];
        if (!slice->lane)
            own = slice;
        else if (!lane->is_running && !start_lane(worker, lane))
            return false;
        lane->slice = slice;
    }
    unsigned others = round->slice_count - (own != NULL);
    worker->busy_lanes = others;
    worker->spins = others < worker->cores;
    for (struct slice *slice = first; slice < end; slice++)
        if (slice->lane)
            sem_post(&worker->lanes[slice->lane].start);
    if (own)
        run_slice(worker, own);
    if (others)
        await(worker, &worker->round_done);
    for (struct slice *slice = first; slice < end; slice++) {
        if (slice->lane && slice->ends_thread) {
            pthread_join(worker->lanes[slice->lane].thread, NULL);
            worker->lanes[slice->lane].is_running = false;
        }
    }
    return true;
}

/* Not strtoull, which glibc 2.38 gave a symbol that older systems lack. */
static uint64_t read_number(const char *text)
{
    uint64_t number = 0;
    for (text += strspn(text, " \t"); *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return number;
}

static uint64_t status_bytes(const char *status, const char *field)
{
    const char *found = strstr(status, field);
    return found ? read_number(found + strlen(field)) * 1024 : 0;
}

/* The kernel's high-water mark catches a peak between two samples. Files, which are code, do not
 * count. */
static bool sample(struct worker *worker, struct round *round)
{
    char status[STATUS_SIZE];
    ssize_t size = pread(worker->status_fd, status, sizeof status - 1, 0);
    if (size < 0)
        return fail(worker, "read /proc/self/status", errno);
    status[size] = '\0';
    uint64_t own = sizeof *worker->batch + worker->slots_size + status_bytes(status, "\nRssFile:");
    uint64_t now = status_bytes(status, "\nVmRSS:"), peak = status_bytes(status, "\nVmHWM:");
    round->rss_bytes = MAX(now, own) - own;
    worker->batch->peak_rss_bytes = MAX(worker->batch->peak_rss_bytes, MAX(peak, own) - own);
    return true;
}

static bool make_slots(struct worker *worker)
{
    size_t size = align_up((worker->batch->slot_limit + 1) * sizeof(void *), getpagesize());
    if (size <= worker->slots_size)
        return true;
    if (ftruncate(worker->slots_fd, (off_t)size) < 0)
        return fail(worker, "ftruncate", errno);
    void *slots = worker->slots
                      ? mremap(worker->slots, worker->slots_size, size, MREMAP_MAYMOVE)
                      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, worker->slots_fd, 0);
    if (slots == MAP_FAILED)
        return fail(worker, "mmap", errno);
    memset((char *)slots + worker->slots_size, 0, size - worker->slots_size);
    worker->slots = slots;
    worker->slots_size = size;
    return true;
}

static bool run_batch(struct worker *worker)
{
    struct batch *batch = worker->batch;
    if (!make_slots(worker))
        return false;
    for (struct round *round = batch->rounds; round < batch->rounds + batch->round_count; round++)
        if (!run_round(worker, round) || (round->is_sampled && !sample(worker, round)))
            return false;
    return true;
}

static bool prepare(struct worker *worker, const char *name)
{
    cpu_set_t cores;
    worker->cores = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    sem_init(&worker->round_done, 0, 0);
    if ((worker->slots_fd = memfd_create("slots", MFD_CLOEXEC)) < 0)
        return fail(worker, "memfd_create", errno);
    if ((worker->status_fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC)) < 0)
        return fail(worker, "open /proc/self/status", errno);
    worker->lanes = mmap(NULL, BATCH_LANES * sizeof *worker->lanes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (worker->lanes == MAP_FAILED)
        return fail(worker, "mmap", errno);
    if (!worker->batch->is_dry)
        return allocator_bind(&worker->allocator, name, worker->batch);
    allocator_bind_dry(&worker->allocator);
    return true;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    int batch_fd = (int)read_number(argv[2]), socket = (int)read_number(argv[3]);
    struct worker worker = {.batch = mmap(NULL, sizeof *worker.batch, PROT_READ | PROT_WRITE,
                                          MAP_SHARED | MAP_POPULATE, batch_fd, 0)};
    if (worker.batch == MAP_FAILED)
        return EXIT_FAILURE;
    char byte = 0;
    bool is_well = prepare(&worker, argv[1]);
    while (write(socket, &byte, 1) == 1 && read(socket, &byte, 1) == 1 && is_well)
        is_well = run_batch(&worker);
    exit(EXIT_SUCCESS); /* not a return, because threads still use `worker` */
}
