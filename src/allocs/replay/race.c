#include "allocs/replay/race.h"

#include "allocs/replay/child.h"
#include "allocs/replay/progress.h"
#include "base/clock.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

/* What the replay itself costs, by a dry run. */
struct overhead {
    uint64_t cpu_ns, rss_bytes, clock_ns;
};

struct course {
    struct race *race;
    int fd;
    struct reporter *reporter;
    struct progress progress;
    struct overhead overhead;
};

struct pass {
    struct batch_runner runner;
    struct course *course;
    struct child child;
    struct batch *next; /* being made */
    bool is_running;    /* the child has a batch */
    struct error *error;
    struct latency *latency;
    struct curve *rss; /* or NULL */
    uint64_t cpu_ns, peak_rss_bytes, sampled_rss_bytes, refusals;
};

static uint64_t less(uint64_t amount, uint64_t overhead)
{
    return amount > overhead ? amount - overhead : 0;
}

static void curve_add(struct curve *curve, size_t at, uint64_t value)
{
    curve->points[at] = (struct curve_point){true, MAX(curve->points[at].highest, value), value};
}

static void collect_sample(struct pass *pass, const struct round *round)
{
    struct race *race = pass->course->race;
    pass->sampled_rss_bytes = MAX(pass->sampled_rss_bytes, round->rss_bytes);
    if (!pass->rss)
        return;
    size_t at = MIN(round->time_ns / (race->duration_ns / RACE_POINTS + 1), RACE_POINTS - 1);
    curve_add(pass->rss, at, less(round->rss_bytes, pass->course->overhead.rss_bytes));
    curve_add(&race->live, at, round->live_bytes);
}

static void collect_batch(struct pass *pass)
{
    const struct batch *batch = pass->child.batch;
    bool is_running = pass->is_running;
    pass->is_running = false;
    if (!is_running || (pass->error = child_await(&pass->child)))
        return;
    for (size_t i = 0; i < batch->slice_count; i++) {
        pass->cpu_ns += batch->slices[i].cpu_ns;
        pass->refusals += batch->slices[i].refusals;
    }
    for (size_t i = 0; i < batch->round_count; i++)
        if (batch->rounds[i].is_sampled)
            collect_sample(pass, &batch->rounds[i]);
    for (size_t i = 0; i < batch->step_count; i++)
        if (batch->steps[i].is_timed)
            latency_add(pass->latency, batch->steps[i].size);
    pass->peak_rss_bytes = MAX(batch->peak_rss_bytes, pass->sampled_rss_bytes);
    if (pass->refusals)
        pass->error =
            error_new("%s refused an allocation that the recorded program got; it lacks memory%s",
                      pass->child.allocator,
                      pass->course->race->footprint.has_aligned ? ", or posix_memalign" : "");
}

static bool leaves_a_core(const struct batch *batch)
{
    cpu_set_t cores;
    uint32_t count = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    for (size_t i = 0; i < batch->round_count; i++)
        if (batch->rounds[i].slice_count >= count)
            return false;
    return true;
}

/* The next batch is made while this one runs, unless the replay's threads need every core. */
static void run_batch(struct batch_runner *runner)
{
    struct pass *pass = CONTAINER_OF(runner, struct pass, runner);
    const struct batch *next = pass->next;
    struct batch *batch = pass->child.batch;
    collect_batch(pass);
    if (pass->error)
        return;
    batch->slot_limit = next->slot_limit;
    batch->round_count = next->round_count;
    batch->slice_count = next->slice_count;
    batch->step_count = next->step_count;
    memcpy(batch->rounds, next->rounds, next->round_count * sizeof *next->rounds);
    memcpy(batch->slices, next->slices, next->slice_count * sizeof *next->slices);
    memcpy(batch->steps, next->steps, next->step_count * sizeof *next->steps);
    pass->error = child_begin(&pass->child);
    pass->is_running = !pass->error;
    if (!leaves_a_core(next))
        collect_batch(pass);
}

/* A file that is still being written is read no further than the dry run got. */
static void feed(struct pass *pass, struct allocs_reader *reader)
{
    struct course *course = pass->course;
    struct race *race = course->race;
    const char *allocator = pass->child.allocator;
    const struct allocs_facts *facts = allocs_reader_facts(reader);
    pass->next = NEW(struct batch);
    struct schedule *schedule = schedule_new(pass->next, &pass->runner, &race->footprint);
    const struct allocs_event *events;
    uint64_t left = allocator ? race->events_read : UINT64_MAX;
    for (size_t count; !pass->error && left && (count = allocs_reader_next(reader, &events));) {
        count = MIN(count, left);
        left -= count;
        schedule_add(schedule, events, count, facts->block_limit);
        progress_show(&course->progress, allocator ? allocator : "dry run", facts->file_bytes);
    }
    struct footprint footprint = schedule_finish(schedule);
    collect_batch(pass);
    free(pass->next);
    course->progress.pass++;
    if (allocator || pass->error)
        return;
    progress_clear(&course->progress);
    race->footprint = footprint;
    race->events_read = UINT64_MAX - left;
    race->duration_ns = facts->time_ns;
    race->is_whole = allocs_reader_judge(reader, race->path, course->reporter);
}

static struct error *open_reader(const struct course *course, struct allocs_reader **reader)
{
    struct error *error = lseek(course->fd, 0, SEEK_SET) < 0
                              ? error_new("a replay reads it several times, so it must be an "
                                          "ordinary file")
                              : allocs_reader_open(course->fd, reader);
    return error ? error_wrap(error, "cannot read %s", course->race->path) : NULL;
}

static struct error *run_pass(struct pass *pass, const char *allocator)
{
    struct allocs_reader *reader = NULL;
    struct error *error = open_reader(pass->course, &reader);
    if (error)
        return error;
    pass->runner.run = run_batch;
    pass->error = child_start(&pass->child, allocator, pass->course->race->touches);
    if (!pass->error)
        feed(pass, reader);
    child_stop(&pass->child);
    allocs_reader_free(reader);
    return pass->error;
}

/* Before any long work. */
static struct error *check_entrants(const struct race *race)
{
    struct error *error = NULL;
    for (size_t i = 0; i < race->entrant_count && !error; i++) {
        struct child child;
        error = child_start(&child, race->entrants[i].name, false);
        child_stop(&child);
    }
    return error;
}

static uint64_t available_bytes(void)
{
    static const char field[] = "MemAvailable:";
    uint64_t bytes = UINT64_MAX;
    FILE *file = fopen("/proc/meminfo", "re");
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (!strncmp(line, field, strlen(field)))
            bytes = strtoull(line + strlen(field), NULL, 10) * 1024;
    if (file)
        fclose(file);
    return bytes;
}

static struct error *run_dry(struct course *course)
{
    struct race *race = course->race;
    struct latency latency = {0};
    struct pass pass = {.course = course, .latency = &latency};
    uint64_t start_ns = clock_now_ns();
    struct error *error = run_pass(&pass, NULL);
    race->dry_wall_ns = clock_now_ns() - start_ns;
    course->overhead =
        (struct overhead){pass.cpu_ns, pass.sampled_rss_bytes, latency_percentile(&latency, 50)};
    latency_free(&latency);
    if (error)
        return error;
    if (!race->footprint.events)
        return error_new("%s has no allocations to replay", race->path);
    if (race->touches && race->footprint.peak_bytes > available_bytes())
        return error_new("%s has %" PRIu64 " MiB live at its peak, more than this machine has "
                         "available; --no-touch replays it without using the memory",
                         race->path, race->footprint.peak_bytes >> 20);
    return NULL;
}

static struct error *run_entrant(struct course *course, struct entrant *entrant, unsigned repeat)
{
    struct pass pass = {
        .course = course, .latency = &entrant->latency, .rss = repeat ? NULL : &entrant->rss};
    struct error *error = run_pass(&pass, entrant->name);
    entrant->times_ns[repeat] = less(pass.cpu_ns, course->overhead.cpu_ns);
    entrant->peak_rss_bytes[repeat] = less(pass.peak_rss_bytes, course->overhead.rss_bytes);
    entrant->p99_ns = less(latency_percentile(&entrant->latency, 99), course->overhead.clock_ns);
    return error;
}

static int compare_numbers(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

struct error *race_run(struct race *race, int fd, struct reporter *reporter)
{
    size_t count = race->entrant_count;
    for (size_t i = 0; i < count; i++) {
        race->entrants[i].times_ns = alloc_zeroed(race->repeats, sizeof(uint64_t));
        race->entrants[i].peak_rss_bytes = alloc_zeroed(race->repeats, sizeof(uint64_t));
    }
    struct course course = {.race = race,
                            .fd = fd,
                            .reporter = reporter,
                            .progress = progress_start(fd, 1 + race->repeats * count)};
    struct error *error = check_entrants(race);
    if (!error)
        error = run_dry(&course);

    /* In turn, and from a new start each time, so that a drift of the machine favours none. */
    for (unsigned repeat = 0; repeat < race->repeats; repeat++)
        for (size_t i = 0; i < count && !error; i++)
            error = run_entrant(&course, &race->entrants[(i + repeat) % count], repeat);
    progress_clear(&course.progress);
    for (size_t i = 0; i < count; i++) {
        qsort(race->entrants[i].times_ns, race->repeats, sizeof(uint64_t), compare_numbers);
        qsort(race->entrants[i].peak_rss_bytes, race->repeats, sizeof(uint64_t), compare_numbers);
    }
    return error;
}

void race_free(struct race *race)
{
    for (size_t i = 0; i < race->entrant_count; i++) {
        free(race->entrants[i].times_ns);
        free(race->entrants[i].peak_rss_bytes);
        latency_free(&race->entrants[i].latency);
    }
}
