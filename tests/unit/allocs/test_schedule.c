/* Runs schedules on a model of the worker, which checks what threads rely on. */
#include "allocs/replay/schedule.h"
#include "files.h"
#include "unit.h"

#include <unistd.h>

enum { CALLS = 300000, MAX_SLOTS = 1 << 17, SLACK = 256 << 10 };

struct model {
    struct batch_runner runner;
    struct batch batch;
    struct {
        bool is_live;
        uint64_t size, round;
        uint32_t lane;
    } slots[MAX_SLOTS];
    uint64_t rounds, steps, live, worst, highest_sample;
};

/* Returns how far the slice takes the live bytes above their start. */
static uint64_t run_slice(struct model *model, const struct slice *slice)
{
    uint64_t start = model->live, highest = start;
    for (size_t i = 0; i < slice->step_count; i++) {
        const struct step *step = &model->batch.steps[slice->first_step + i];
        assert_true(step->slot < MIN(model->batch.slot_limit, MAX_SLOTS));
        __typeof__(*model->slots) *slot = &model->slots[step->slot];
        assert_true(slot->round != model->rounds || slot->lane == slice->lane);
        assert_int_equal(slot->is_live, step->kind != STEP_MALLOC);
        model->live += step->size - slot->size;
        highest = MAX(highest, model->live);
        *slot =
            (__typeof__(*slot)){step->kind != STEP_FREE, step->size, model->rounds, slice->lane};
    }
    model->steps += slice->step_count;
    return highest - start;
}

static void run_batch(struct batch_runner *runner)
{
    struct model *model = CONTAINER_OF(runner, struct model, runner);
    for (size_t i = 0; i < model->batch.round_count; i++) {
        const struct round *round = &model->batch.rounds[i];
        uint64_t worst = model->live;
        model->rounds++;
        for (size_t j = 0; j < round->slice_count; j++)
            worst += run_slice(model, &model->batch.slices[round->first_slice + j]);
        model->worst = MAX(model->worst, worst);
        if (round->is_sampled) {
            assert_int_equal(model->live, round->live_bytes);
            model->highest_sample = MAX(model->highest_sample, model->live);
        }
    }
}

/* Returns the number of rounds. */
static uint64_t check_schedule(uint32_t threads, uint64_t largest)
{
    struct allocs_writer writer;
    file_start(&writer);
    file_add_churn(&writer, CALLS, threads, largest);
    int fd = file_finish(&writer);
    struct footprint footprint = {0};
    uint64_t rounds = 0;
    for (int pass = 0; pass < 2; pass++) {
        struct model *model = NEW(struct model);
        model->runner.run = run_batch;
        struct schedule *schedule = schedule_new(&model->batch, &model->runner, &footprint);
        struct allocs_reader *reader = file_read(fd);
        const struct allocs_event *events;
        for (size_t count; (count = allocs_reader_next(reader, &events));)
            schedule_add(schedule, events, count, allocs_reader_facts(reader)->block_limit);
        footprint = schedule_finish(schedule);
        assert_int_equal(model->steps, CALLS);
        assert_in_range(model->worst, pass * footprint.peak_bytes,
                        footprint.peak_bytes + 3 * MAX(SLACK, footprint.peak_bytes / 64));
        if (pass)
            assert_int_equal(model->highest_sample, footprint.peak_bytes);
        rounds = model->rounds;
        allocs_reader_free(reader);
        free(model);
    }
    close(fd);
    return rounds;
}

TEST(one_thread_has_long_rounds)
{
    assert_in_range(check_schedule(1, 1000), 1, CALLS / 500);
}

TEST(threads_that_share_all_blocks_seldom_wait)
{
    assert_in_range(check_schedule(4, 1000), 1, CALLS / 50);
}

TEST(large_blocks_do_not_pile_up)
{
    check_schedule(4, 4 << 20);
}

TEST(more_threads_than_lanes)
{
    check_schedule(3 * BATCH_LANES, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_has_long_rounds),
        cmocka_unit_test(threads_that_share_all_blocks_seldom_wait),
        cmocka_unit_test(large_blocks_do_not_pile_up),
        cmocka_unit_test(more_threads_than_lanes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
