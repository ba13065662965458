#include "decode/delays.h"
#include "unit.h"

TEST(only_the_overlap_counts)
{
    struct delays delays = {0};
    assert_int_equal(delays_within(&delays, 0, 100), 0);
    delays_add(&delays, 10, 20);
    delays_add(&delays, 15, 30); /* of which only the end is new */
    delays_add(&delays, 50, 60);
    delays_add(&delays, 70, 65);
    static const uint64_t cases[][3] = {{0, 100, 30}, {0, 5, 0},   {12, 14, 2}, {25, 55, 10},
                                        {30, 50, 0},  {60, 99, 0}, {55, 12, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(delays_within(&delays, cases[i][0], cases[i][1]), cases[i][2]);
    VECTOR_FREE(&delays.all);
}

TEST(the_latest_are_kept)
{
    struct delays delays = {0};
    for (uint64_t start = 10; start <= 100000; start += 10)
        delays_add(&delays, start, start + 1);
    assert_int_equal(delays_within(&delays, 98000, 99000), 100);
    assert_in_range(delays.all.count, 256, 512);
    assert_int_equal(delays_within(&delays, 0, 200000), delays.all.count);
    VECTOR_FREE(&delays.all);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_overlap_counts),
        cmocka_unit_test(the_latest_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
