/* Summaries, and narrowed traces. */
#include "base/clock.h"
#include "stream.h"

#define RULE "------ ----------- ----------- --------- --------------------\n"

static void expect_part(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no '%s' in:\n%.2000s", part, text);
}

TEST(the_table_counts_totals_and_calls_without_a_return)
{
    struct stream *stream = stream_open("-c");
    assert_false(stream->options.config.wants_values);
    stream_call(stream, WRITE, 100, 1);
    stream_whole_call(stream, WRITE_SYSCALL, 100, 1);
    stream_return(stream, WRITE, 100, 1);
    stream_call(stream, OUTER, 100, 1);
    buffer_add(&stream->payload, &(struct record_totals){.calls = 3, .duration_ns = 6 * NS_PER_MS},
               sizeof(struct record_totals));
    stream_send(stream, (struct record){.kind = RECORD_TOTALS, .probe = OUTER});
    stream_send(stream, (struct record){.kind = RECORD_LOSS, .frame = 5});
    STREAM_EXPECT(stream, "% time     seconds  usecs/call     calls      function\n" RULE
                          " 60.00    0.006000        1500         4 outer\n"
                          " 30.00    0.003000        3000         1 write\n"
                          " 10.00    0.001000        1000         1 write@SYS\n" RULE
                          "100.00    0.010000                     6 total\n"
                          "5 more calls were lost\n");
}

TEST(percentiles_are_within_a_32nd)
{
    for (uint64_t scale = 1; scale < UINT64_C(1) << 53; scale *= 7) {
        struct latency latency = {0};
        for (uint64_t i = 0; i < 1000; i++)
            latency_add(&latency, (i * 617 % 1000 + 1) * scale);
        for (unsigned percent = 1; percent <= 100; percent++) {
            uint64_t exact = percent * 10 * scale;
            assert_in_range(latency_percentile(&latency, percent), exact - exact / 32,
                            exact + exact / 32);
        }
        latency_free(&latency);
    }
}

TEST(keys_past_the_limit_share_a_row)
{
    struct stream *stream = stream_open("--by=arg1,result,module,thread,arg2");
    for (uint64_t i = 0; i < TALLY_MAX_KEYS + 50; i++)
        stream_whole_call(stream, OUTER, 100, i);
    stream_whole_call(stream, OUTER, 100, 3);
    const char *text = stream_finish(stream);
    expect_part(text, " 50 (all keys past the first 10000)\n");
    expect_part(text, " 2 outer 3 4 libsail.so.1 7 -\n");
    stream_free(stream);
}

TEST(a_variable_is_a_key)
{
    struct stream *stream = stream_open("--by=thread --format=json");
    assert_null(keys_add(&stream->options.table.keys, "counter"));
    for (uint64_t i = 0; i < 3; i++) {
        stream_call_with(stream, (struct record){.kind = RECORD_VARIABLE, .probe = COUNTER}, i % 2);
        stream_whole_call(stream, OUTER, 100, i);
    }
    expect_part(stream_finish(stream), "\"keys\":{\"thread\":7,\"counter\":0},\"calls\":2,");
    stream_free(stream);
}

TEST(json_keeps_every_byte)
{
    struct stream *stream = stream_open("--format=json -s8");
    stream_call_with(stream, (struct record){.kind = RECORD_VARIABLE, .probe = COUNTER}, 4);
    stream_string(stream, "\"\033\xc3\xa5\xed\xa0\x80\\more");
    stream_whole_call(stream, ASK, 100, 1);
    stream_send(stream, (struct record){.kind = RECORD_LOSS, .frame = 5});
    STREAM_EXPECT(stream,
                  "{\"type\":\"call\",\"name\":\"ask\",\"module\":\"libsail.so.1\",\"pid\":7,"
                  "\"tid\":7,\"time_ns\":1700000000002000000,\"duration_ns\":1000000,\"args\":[1,"
                  "{\"text\":\"\\\"\\u001b\u00e5\ufffd\ufffd\ufffd\\\\\","
                  "\"hex\":\"221bc3a5eda0805c\",\"truncated\":true}],\"result\":2,"
                  "\"variables\":{\"counter\":4}}\n"
                  "{\"type\":\"loss\",\"pid\":7,\"tid\":7,\"time_ns\":1700000000003000000,"
                  "\"calls\":5}\n");
}

TEST(a_call_that_is_still_blocked_is_slow_and_an_abandoned_one_is_not)
{
    struct stream *stream = stream_open("--slower-than=2.5ms");
    stream_call(stream, INNER, 50, 0);
    stream_call(stream, OUTER, 100, 1);
    stream_whole_call(stream, INNER, 90, 2);
    stream_return(stream, OUTER, 100, 3);
    stream_call(stream, OUTER, 100, 4);
    stream->time_ns += NS_PER_SECOND;
    STREAM_EXPECT(stream, "outer(1) = 3 <0.003000>\nouter(4 <unfinished ...>\n");
}

TEST(the_last_call_is_waited_for)
{
    struct stream *stream = stream_open("--max-calls=2");
    stream_call(stream, OUTER, 100, 1);
    stream_call(stream, INNER, 90, 2);
    assert_false(stream->consumer->satisfied);
    stream_return(stream, INNER, 90, 3);
    assert_true(stream->consumer->satisfied);
    stream_whole_call(stream, INNER, 90, 4);
    STREAM_EXPECT(stream, "outer(1 <unfinished ...>\ninner(2) = 3\n");
}

TEST(a_span_has_the_arguments_of_its_start_and_the_result_of_its_end)
{
    struct stream *stream = stream_open("--span=fill..inner");
    stream_whole_call(stream, INNER, 100, 0);
    stream_call(stream, FILL, 100, 1);
    stream_number(stream, 12);
    stream_return(stream, FILL, 100, 0);
    stream_thread(stream, 8, MAIN_THREAD, 0);
    stream_whole_call(stream, INNER, 50, 5);
    stream->thread = MAIN_THREAD;
    stream_whole_call(stream, INNER, 100, 8);
    STREAM_EXPECT(stream, "fill..inner(1, 12) = 9 <0.005000>\n");
}

TEST(spans_between_probes_nest)
{
    struct stream *stream = stream_open("--span=gc:begin..gc:end --slower-than=0");
    assert_false(filter_is_empty(stream->options.config.usdt));
    assert_false(stream->options.config.default_imports);
    stream_call(stream, BEGIN_PROBE, 100, 1);
    stream_call(stream, BEGIN_PROBE, 100, 2);
    stream_call(stream, END_PROBE, 100, 0);
    stream_call(stream, END_PROBE, 100, 0);
    STREAM_EXPECT(stream, "gc:begin..gc:end(2) = <void> <0.001000>\n"
                          "gc:begin..gc:end(1) = <void> <0.003000>\n");
}

TEST(a_profile_of_probes_is_weighted_by_calls)
{
    struct stream *stream = stream_open("--format=folded");
    stream_location(stream, 0x10, "main;x", "helper");
    for (int i = 0; i < 2; i++) {
        buffer_add(&stream->payload, &(uint64_t){0x10}, sizeof(uint64_t));
        stream_send(stream, (struct record){.kind = RECORD_BACKTRACE});
        stream_call(stream, BEGIN_PROBE, 100, 1);
    }
    STREAM_EXPECT(stream, "main\\073x;helper;gc:begin 2\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_counts_totals_and_calls_without_a_return),
        cmocka_unit_test(percentiles_are_within_a_32nd),
        cmocka_unit_test(keys_past_the_limit_share_a_row),
        cmocka_unit_test(a_variable_is_a_key),
        cmocka_unit_test(json_keeps_every_byte),
        cmocka_unit_test(a_call_that_is_still_blocked_is_slow_and_an_abandoned_one_is_not),
        cmocka_unit_test(the_last_call_is_waited_for),
        cmocka_unit_test(a_span_has_the_arguments_of_its_start_and_the_result_of_its_end),
        cmocka_unit_test(spans_between_probes_nest),
        cmocka_unit_test(a_profile_of_probes_is_weighted_by_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
