#include "tracer/losses.h"
#include "unit.h"

static struct losses losses;

static bool takes(enum record_kind kind, uint32_t thread, uint64_t frame, bool is_full)
{
    return losses_take(&losses, &(struct record){.kind = kind, .thread = thread, .frame = frame},
                       is_full);
}

static uint64_t lost_by(uint32_t thread)
{
    struct record loss;
    return losses_next(&losses, thread, &loss) ? loss.frame : 0;
}

static int forget(void **state)
{
    (void)state;
    losses_free(&losses);
    losses = (struct losses){0};
    return 0;
}

TEST(a_call_is_kept_or_lost_with_its_return)
{
    assert_false(takes(RECORD_CALL, 1, 100, false));
    assert_true(takes(RECORD_CALL, 1, 90, true));
    assert_true(takes(RECORD_RETURN, 1, 90, false));
    assert_false(takes(RECORD_RETURN, 1, 100, true));
    assert_int_equal(lost_by(1), 1);
    assert_false(losses_are_pending(&losses));
}

TEST(a_backtrace_decides_for_its_call)
{
    assert_false(takes(RECORD_BACKTRACE, 1, 0, false));
    assert_false(takes(RECORD_CALL, 1, 100, true));
    assert_true(takes(RECORD_BACKTRACE, 1, 0, true));
    assert_true(takes(RECORD_CALL, 1, 90, false));
}

TEST(a_lost_call_that_never_returns_takes_no_later_return)
{
    assert_true(takes(RECORD_CALL, 1, 100, true));
    assert_false(takes(RECORD_CALL, 1, 100, false));
    assert_false(takes(RECORD_RETURN, 1, 100, false));
}

TEST(threads_have_their_own_counts_and_their_ends_are_kept)
{
    for (uint64_t i = 0; i < 5; i++)
        assert_true(takes(RECORD_CALL, 1 + i % 2, i, true));
    assert_false(takes(RECORD_EXIT, 2, 0, true));
    assert_int_equal(lost_by(2), 2);
    assert_int_equal(lost_by(0), 3);
    assert_int_equal(lost_by(0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_call_is_kept_or_lost_with_its_return, forget),
        cmocka_unit_test_teardown(a_backtrace_decides_for_its_call, forget),
        cmocka_unit_test_teardown(a_lost_call_that_never_returns_takes_no_later_return, forget),
        cmocka_unit_test_teardown(threads_have_their_own_counts_and_their_ends_are_kept, forget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
