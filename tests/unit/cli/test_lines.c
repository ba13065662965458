#include "record/definition.h"
#include "stream.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

static void send_event(struct stream *stream, enum record_kind kind, int code)
{
    stream_send(stream, (struct record){.kind = kind, .code = code, .address = 0xabc});
}

TEST(a_blocked_call_shows_its_left_half)
{
    struct stream *stream = stream_open("-a20 -T");
    stream_call(stream, OUTER, 100, 1);
    assert_string_equal(stream_flush(stream), "outer(1");
    stream_return(stream, OUTER, 100, 2);
    stream_call(stream, OUTER, 100, 3);
    STREAM_EXPECT(stream, "outer(1)           = 2 <0.001000>\n"
                          "outer(3 <unfinished ...>\n");
}

TEST(postponed_arguments_come_with_the_result)
{
    struct stream *stream = stream_open("-n2");
    stream_call(stream, FILL, 100, 4);
    stream_whole_call(stream, INNER, 90, 4);
    stream_number(stream, 12);
    stream_return(stream, FILL, 100, 1);
    STREAM_EXPECT(stream, "fill(4 <unfinished ...>\n"
                          "  inner(4) = 5\n"
                          "<... fill resumed> , 12) = 1\n");
}

TEST(prefixes_come_in_order)
{
    static const char *const cases[][2] = {
        {"-t", "22:13:20 outer(1) = 2\n22:13:20 +++ exited (status 3) +++\n"},
        {"-tt", "22:13:20.001000 outer(1) = 2\n22:13:20.002000 +++ exited (status 3) +++\n"},
        {"-r", "  0.000000 outer(1) = 2\n  0.001000 +++ exited (status 3) +++\n"},
        {"-f -ttt -i", "7 1700000000.001000 [0x401000] outer(1) = 2\n"
                       "7 1700000000.002000 [0xffffffffffffffff] +++ exited (status 3) +++\n"},
    };
    setenv("TZ", "UTC", 1);
    tzset();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stream *stream = stream_open(cases[i][0]);
        stream_whole_call(stream, OUTER, 100, 1);
        send_event(stream, RECORD_EXIT, 3 << 8);
        STREAM_EXPECT(stream, cases[i][1]);
    }
}

TEST(every_digit_of_a_duration_is_right)
{
    struct stream *stream = stream_open("-T");
    struct buffer expected = {0};
    for (unsigned us = 0; us < 3000000; us += 997) {
        stream->step_ns = us * 1000ULL + 999;
        stream_whole_call(stream, OUTER, 100, 1);
        buffer_add_format(&expected, "outer(1) = 2 <%u.%06u>\n", us / 1000000, us % 1000000);
    }
    STREAM_EXPECT(stream, buffer_text(&expected));
    buffer_free(&expected);
}

TEST(a_signal_interrupts_a_line_unless_it_is_hidden)
{
    static const char *const cases[][2] = {
        {"", "outer(1 <no return ...>\n--- SIGUSR2 (User defined signal 2) ---\n"
             "<... outer resumed> ) = 2\n+++ killed by SIGTERM +++\n"},
        {"-b", "outer(1) = 2\n+++ killed by SIGTERM +++\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stream *stream = stream_open(cases[i][0]);
        stream_call(stream, OUTER, 100, 1);
        send_event(stream, RECORD_SIGNAL, SIGUSR2);
        stream_return(stream, OUTER, 100, 2);
        send_event(stream, RECORD_EXIT, SIGTERM);
        STREAM_EXPECT(stream, cases[i][1]);
    }
}

TEST(ids_appear_with_the_second_thread)
{
    struct stream *stream = stream_open("");
    stream_call(stream, OUTER, 100, 1);
    stream_thread(stream, 8, MAIN_THREAD, 0);
    stream_call(stream, INNER, 50, 2);
    send_event(stream, RECORD_EXIT, 0);
    stream->thread = MAIN_THREAD;
    stream_return(stream, OUTER, 100, 3);
    STREAM_EXPECT(stream, "outer(1 <unfinished ...>\n"
                          "8 inner(2 <no return ...>\n"
                          "7 <... outer resumed> ) = 3\n");
}

TEST(failures_probes_losses_and_variables)
{
    struct stream *stream = stream_open("");
    stream_call(stream, WRITE_SYSCALL, 100, 1);
    stream_call_with(
        stream,
        (struct record){.kind = RECORD_RETURN, RECORD_FAILED, ENOENT, .probe = WRITE_SYSCALL}, -2);
    stream_call(stream, BEGIN_PROBE, 100, 5);
    stream_call_with(stream, (struct record){.flags = RECORD_NO_RETURN, .probe = OUTER}, 6);
    stream_send(stream, (struct record){.kind = RECORD_LOSS, .frame = 12});
    stream_call_with(stream, (struct record){.kind = RECORD_VARIABLE, .probe = COUNTER}, 40);
    stream_call(stream, OUTER, 100, 1);
    stream_whole_call(stream, INNER, 90, 1);
    stream_call_with(stream, (struct record){.kind = RECORD_VARIABLE, .probe = COUNTER}, 41);
    stream_return(stream, OUTER, 100, 2);
    STREAM_EXPECT(stream, "write@SYS(1) = -2 ENOENT (No such file or directory)\n"
                          "gc:begin(5)\n"
                          "outer(6 <no return ...>\n"
                          "--- Lost 12 calls ---\n"
                          "outer(1 <unfinished ...> [counter=40]\n"
                          "inner(1) = 2\n"
                          "<... outer resumed> ) = 2 [counter=41]\n");
}

TEST(a_backtrace_follows_the_result)
{
    struct stream *stream = stream_open("-w3");
    stream_location(stream, 0x401000, "main", "helper");
    buffer_add(&stream->payload, (uint64_t[]){0x401000, 0x500, 0}, 3 * sizeof(uint64_t));
    stream_send(stream, (struct record){.kind = RECORD_BACKTRACE});
    stream_whole_call(stream, OUTER, 100, 1);
    stream_whole_call(stream, INNER, 100, 1);
    STREAM_EXPECT(stream, "outer(1) = 2\n"
                          " > boat(helper) [inlined]\n\ta.h:3:1\n"
                          " > boat(main+0x17) [401000]\n\tboat.c:9:5\n"
                          " > [unknown] [500]\n"
                          " > [...]\n\n"
                          "inner(1) = 2\n");
}

TEST(names_are_qualified_demangled_and_escaped)
{
    static const struct probe_definition probes[] = {
        {PROBE_IMPORT, true, "_ZN3geo4areaEi", "lib", .caller = "bo\nat"},
        {PROBE_ENTRY, true, "\033[2J\\", "l\377b", .caller = ""},
    };
    struct stream *stream = stream_open("-C");
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        probe_definition_write(&probes[i], &stream->payload);
        stream_send(stream, (struct record){.kind = RECORD_PROBE, .probe = 5000});
        stream_whole_call(stream, 5000, 100, 1);
    }
    stream_whole_call(stream, UINT32_MAX, 100, 1);
    STREAM_EXPECT(stream, "bo\\nat->geo::area(int)(?) = ?\n"
                          "\\033[2J\\\\@l\\377b(?) = ?\n"
                          "?(?) = ?\n");
}

TEST(colour_takes_no_columns)
{
    struct stream *stream = stream_open("--color -f -a16");
    stream_whole_call(stream, OUTER, 100, 1);
    STREAM_EXPECT(stream, "\033[2m7 \033[m\033[1mouter\033[m(1)     = 2\n");
}

TEST(a_failed_write_ends_the_trace)
{
    struct stream *stream = stream_open("");
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    dup2(ends[0], stream->options.display.output->fd);
    stream_whole_call(stream, OUTER, 100, 1);
    assert_false(stream->consumer->satisfied);
    stream_flush(stream);
    assert_true(stream->consumer->satisfied);
    struct error *error = view_finish(stream->view, 0);
    assert_non_null(strstr(error_message(error), "the trace is incomplete"));
    error_free(error);
    stream_free(stream);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_blocked_call_shows_its_left_half),
        cmocka_unit_test(postponed_arguments_come_with_the_result),
        cmocka_unit_test(prefixes_come_in_order),
        cmocka_unit_test(every_digit_of_a_duration_is_right),
        cmocka_unit_test(a_signal_interrupts_a_line_unless_it_is_hidden),
        cmocka_unit_test(ids_appear_with_the_second_thread),
        cmocka_unit_test(failures_probes_losses_and_variables),
        cmocka_unit_test(a_backtrace_follows_the_result),
        cmocka_unit_test(names_are_qualified_demangled_and_escaped),
        cmocka_unit_test(colour_takes_no_columns),
        cmocka_unit_test(a_failed_write_ends_the_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
