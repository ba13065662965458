#include "engine/breakpoint/frames.h"
#include "unit.h"

enum { STACK = 0x7000000, THREAD = 7, OTHER = 8 };

static bool push(struct frames *frames, uint64_t key, pid_t tid, address_t site)
{
    const uint64_t kept[] = {key, site};
    return frames_push(
        frames, &(struct frame){.key = key, .return_address = site, .tid = tid, .kept_count = 2},
        kept);
}

/* The sites, from the oldest on, as digits. */
static uint64_t sites(const struct frames *frames)
{
    uint64_t digits = 0;
    size_t count = 0;
    const struct frame *older = NULL;
    for (const struct frame *frame = frames->oldest; frame; older = frame, frame = frame->newer) {
        assert_ptr_equal(frame->older, older);
        assert_int_equal(frame->kept[1], frame->return_address);
        digits = 10 * digits + frame->return_address;
        count++;
    }
    assert_ptr_equal(frames->newest, older);
    assert_int_equal(frames->count, count);
    return digits;
}

TEST(calls_return_in_any_order)
{
    struct frames frames = {0};
    for (address_t site = 1; site <= 4; site++)
        push(&frames, STACK - site, THREAD, site);
    frames_drop(&frames, STACK - 2);
    frames_drop(&frames, STACK);
    assert_int_equal(sites(&frames), 134);
    assert_null(frames_find(&frames, STACK - 2));
    frames_drop(&frames, STACK - 1);
    frames_drop(&frames, STACK - 4);
    assert_int_equal(sites(&frames), 3);
    frames_free(&frames);
    assert_int_equal(sites(&frames), 0);
}

TEST(tail_calls_end_together_and_a_child_has_copies)
{
    struct frames frames = {0}, child = {0};
    push(&frames, STACK, THREAD, 1);
    push(&frames, STACK / 2, OTHER, 2);
    push(&frames, STACK, THREAD, 3);
    frames_inherit(&child, &frames);
    frames_drop(&frames, STACK);
    assert_int_equal(sites(&frames), 2);
    frames_free(&frames);

    assert_int_equal(sites(&child), 123);
    assert_int_equal(frames_find(&child, STACK)->return_address, 3);
    assert_ptr_equal(frames_find(&child, STACK)->outer, child.oldest);
    frames_free(&child);
}

TEST(a_short_nonlocal_exit_drops_the_threads_frames_in_between)
{
    struct frames frames = {0};
    push(&frames, STACK + 64, THREAD, 1);
    push(&frames, STACK, THREAD, 2);
    push(&frames, STACK - 32, OTHER, 3);
    push(&frames, STACK - 64, THREAD, 4);
    push(&frames, STACK / 2, THREAD, 5); /* of a fiber that sleeps */
    frames_abandon(&frames, THREAD, STACK - 128, STACK);
    assert_int_equal(sites(&frames), 135);
    assert_false(frames_find(&frames, STACK + 64)->may_be_abandoned);
    assert_false(frames_find(&frames, STACK - 32)->may_be_abandoned);
    assert_true(frames_find(&frames, STACK / 2)->may_be_abandoned);
    frames_free(&frames);
}

TEST(a_long_nonlocal_exit_only_casts_doubt)
{
    struct frames frames = {0};
    address_t from = STACK - FRAMES_SAME_STACK - 8;
    push(&frames, from + 8, THREAD, 1);
    frames_abandon(&frames, THREAD, from, STACK);
    assert_int_equal(sites(&frames), 1);
    assert_true(frames.oldest->may_be_abandoned);
    frames_free(&frames);
}

TEST(calls_that_never_return_do_not_pile_up)
{
    struct frames frames = {0};
    for (uint64_t key = 1; key <= MAX_OPEN_FRAMES + 3; key++)
        assert_int_equal(push(&frames, key, THREAD, 1), key <= MAX_OPEN_FRAMES);
    assert_int_equal(frames.count, MAX_OPEN_FRAMES);
    assert_null(frames_find(&frames, 3));
    assert_int_equal(frames.oldest->key, 4);
    frames_free(&frames);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_return_in_any_order),
        cmocka_unit_test(tail_calls_end_together_and_a_child_has_copies),
        cmocka_unit_test(a_short_nonlocal_exit_drops_the_threads_frames_in_between),
        cmocka_unit_test(a_long_nonlocal_exit_only_casts_doubt),
        cmocka_unit_test(calls_that_never_return_do_not_pile_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
