#include "stream.h"

#include <malloc.h>

TEST(tail_calls_share_a_frame)
{
    struct stream *stream = stream_open("-n1");
    stream_call(stream, OUTER, 100, 1);
    stream_call_with(stream,
                     (struct record){.flags = RECORD_TAIL_CALL, .probe = INNER, .frame = 100}, 2);
    stream_return(stream, INNER, 100, 3);
    stream_return(stream, OUTER, 100, 3);
    stream_whole_call(stream, INNER, 90, 4);
    STREAM_EXPECT(stream, "outer(1 <unfinished ...>\n"
                          " inner(2) = 3\n"
                          "<... outer resumed> ) = 3\n"
                          "inner(4) = 5\n");
}

TEST(a_call_abandons_those_with_its_frame)
{
    struct stream *stream = stream_open("-n1");
    stream_call(stream, OUTER, 100, 1);
    stream_whole_call(stream, WRITE_SYSCALL, 100, 1);
    stream_whole_call(stream, INNER, 100, 2);
    stream_return(stream, OUTER, 100, 9);
    STREAM_EXPECT(stream, "outer(1 <unfinished ...>\n write@SYS(1) = 2\ninner(2) = 3\n");
}

TEST(depth_and_self_time_recover_from_a_jump)
{
    static const char *const cases[][2] = {
        {"-n1", "outer(1 <unfinished ...>\n inner(2 <unfinished ...>\n  inner(3 <unfinished ...>\n"
                " write(4) = 5\n<... outer resumed> ) = 6\nwrite(7) = 8\n"},
        {"--format=folded",
         "outer 3000000\nouter;inner 1000000\nouter;write 1000000\nwrite 1000000\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stream *stream = stream_open(cases[i][0]);
        stream_call(stream, OUTER, 100, 1);
        stream_call(stream, INNER, 80, 2);
        stream_call(stream, INNER, 60, 3);
        stream_whole_call(stream, WRITE, 80, 4);
        stream_return(stream, OUTER, 100, 6);
        stream_whole_call(stream, WRITE, 50, 7);
        STREAM_EXPECT(stream, cases[i][1]);
    }
}

static void delay_until_now(struct stream *stream, uint64_t length_ns)
{
    stream_send(stream, (struct record){
                            .kind = RECORD_DELAY, .frame = length_ns, .address = stream->time_ns});
}

TEST(a_delay_that_is_told_late_keeps_callers_and_callees_in_step)
{
    static const char *const cases[][2] = {
        {"-T", "outer(1 <unfinished ...>\ninner(2) = 3 <0.001000>\n<... outer resumed> ) = 4 "
               "<0.002500>\n"},
        {"--format=folded", "outer 1500000\nouter;inner 1000000\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stream *stream = stream_open(cases[i][0]);
        stream_call(stream, OUTER, 100, 1);
        stream_call(stream, INNER, 80, 2);
        delay_until_now(stream, stream->step_ns / 2);
        stream_return(stream, INNER, 80, 3);
        delay_until_now(stream, stream->step_ns / 2);
        stream_return(stream, OUTER, 100, 4);
        STREAM_EXPECT(stream, cases[i][1]);
    }
}

TEST(fibers_return_out_of_order_and_on_other_threads)
{
    struct stream *stream = stream_open("-f -T");
    stream_call(stream, OUTER, 1000, 1);
    stream_call(stream, OUTER, 2000, 2);
    stream_return(stream, OUTER, 1000, 10);
    stream_call(stream, INNER, 500, 3);
    stream_thread(stream, 8, MAIN_THREAD, 0);
    stream_return(stream, INNER, 500, 30);
    stream_return(stream, OUTER, 2000, 20);
    STREAM_EXPECT(stream, "7 outer(1 <unfinished ...>\n"
                          "7 outer(2 <unfinished ...>\n"
                          "7 <... outer resumed> ) = 10 <0.002000>\n"
                          "7 inner(3 <unfinished ...>\n"
                          "8 <... inner resumed> ) = 30 <0.001000>\n"
                          "8 <... outer resumed> ) = 20 <0.004000>\n");
}

static struct stream *forking(const char *options)
{
    struct stream *stream = stream_open(options);
    stream_call(stream, OUTER, 100, 1);
    stream_call(stream, INNER, 90, 2);
    stream_thread(stream, 8, 8, MAIN_THREAD);
    stream_return(stream, INNER, 90, 0);
    stream_whole_call(stream, WRITE, 90, 5);
    stream_send(stream, (struct record){.kind = RECORD_EXIT});
    stream->thread = MAIN_THREAD;
    stream_return(stream, INNER, 90, 8);
    return stream;
}

TEST(a_child_is_born_inside_its_parents_calls)
{
    struct stream *stream = forking("-f -n1");
    STREAM_EXPECT(stream, "7 outer(1 <unfinished ...>\n"
                          "7  inner(2 <unfinished ...>\n"
                          "8  <... inner resumed> ) = 0\n"
                          "8  write(5) = 6\n"
                          "8 +++ exited (status 0) +++\n"
                          "7  <... inner resumed> ) = 8\n");
    stream = forking("-f -c");
    assert_non_null(strstr(stream_finish(stream), " 3 total\n"));
    stream_free(stream);
}

TEST(only_the_system_call_outlives_exec)
{
    struct stream *stream = stream_open("-f");
    stream_call(stream, OUTER, 100, 1);
    stream_thread(stream, 8, MAIN_THREAD, 0);
    stream_call(stream, WRITE_SYSCALL, 50, 2);
    stream->thread = MAIN_THREAD;
    stream_send(stream, (struct record){.kind = RECORD_EXEC, .probe = 8});
    stream_return(stream, WRITE_SYSCALL, 777, 0);
    stream_return(stream, OUTER, 100, 1);
    STREAM_EXPECT(stream, "7 outer(1 <unfinished ...>\n"
                          "8 write@SYS(2 <no return ...>\n"
                          "7 --- Called exec() ---\n"
                          "7 <... write resumed> ) = 0\n");
}

TEST(deep_recursion_and_long_tail_chains_all_return)
{
    enum { DEPTH = 200000 };
    for (uint64_t stride = 0; stride <= 16; stride += 16) {
        struct stream *stream = stream_open("--stats");
        for (uint64_t left = DEPTH; left; left--)
            stream_call_with(stream,
                             (struct record){.flags = stride ? 0 : RECORD_TAIL_CALL,
                                             .probe = OUTER,
                                             .frame = left * stride},
                             0);
        for (uint64_t level = 1; level <= DEPTH; level++)
            stream_return(stream, OUTER, level * stride, 0);
        assert_non_null(strstr(stream_finish(stream), " 399.999000        1999    200000 "
                                                      " 399.999000 "));
        stream_free(stream);
    }
}

TEST(calls_that_never_return_take_bounded_memory)
{
    enum { HALF = 300000 };
    struct stream *stream = stream_open("-c");
    size_t used[2];
    for (size_t half = 0; half < 2; half++) {
        for (uint64_t i = 0; i < HALF; i++)
            stream_call(stream, OUTER, (half * HALF + i) * 64, 0);
        used[half] = mallinfo2().uordblks + mallinfo2().hblkhd;
    }
    assert_int_equal(used[1], used[0]);
    assert_non_null(strstr(stream_finish(stream), " 600000 total\n"));
    stream_free(stream);
}

TEST(random_records_do_no_harm)
{
    static const char *const views[] = {"-f -n1 -tt -T", "--by=stack,arg1,caller --histogram",
                                        "--span=outer..inner --format=json", "--format=flamegraph"};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        struct stream *stream = stream_open(views[i]);
        for (uint64_t step = 0; step < 50000; step++) {
            seed = hash_mix(seed, step);
            uint8_t kind = seed % 4 ? RECORD_CALL + (seed >> 2 & 1) : 3 + (seed >> 8) % 12;
            uint32_t ids[] = {7 + (seed >> 16) % 3, 7 + (seed >> 20) % 3};
            stream->thread = 7 + (seed >> 24) % 4;
            stream->time_ns += (seed >> 28) % 1000 - 100;
            buffer_add(&stream->payload, ids, (seed >> 38) % 3 * 4);
            stream_send(stream, (struct record){.kind = kind,
                                                .flags = (seed >> 40 & seed >> 44) % 8,
                                                .probe = (seed >> 48) % 11,
                                                .frame = (seed >> 56) % 24});
        }
        assert_non_null(strstr(stream_finish(stream), "outer"));
        stream_free(stream);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tail_calls_share_a_frame),
        cmocka_unit_test(a_call_abandons_those_with_its_frame),
        cmocka_unit_test(depth_and_self_time_recover_from_a_jump),
        cmocka_unit_test(a_delay_that_is_told_late_keeps_callers_and_callees_in_step),
        cmocka_unit_test(fibers_return_out_of_order_and_on_other_threads),
        cmocka_unit_test(a_child_is_born_inside_its_parents_calls),
        cmocka_unit_test(only_the_system_call_outlives_exec),
        cmocka_unit_test(deep_recursion_and_long_tail_chains_all_return),
        cmocka_unit_test(calls_that_never_return_take_bounded_memory),
        cmocka_unit_test(random_records_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
