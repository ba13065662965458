#include "base/cursor.h"
#include "base/error.h"
#include "base/output.h"
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

static void check_number(uint64_t value)
{
    struct buffer buffer = {0};
    buffer_add_unsigned(&buffer, value);
    buffer_add_char(&buffer, ' ');
    buffer_add_signed(&buffer, (int64_t)value);
    buffer_add_char(&buffer, ' ');
    buffer_add_hex(&buffer, value);
    buffer_add_char(&buffer, ' ');
    buffer_add_padded(&buffer, value, 6, '0');
    char *expected = alloc_format("%" PRIu64 " %" PRId64 " %" PRIx64 " %06" PRIu64, value,
                                  (int64_t)value, value, value);
    assert_string_equal(buffer_text(&buffer), expected);
    free(expected);

    buffer.size = 0;
    buffer_add_varint(&buffer, value);
    struct cursor cursor = cursor_over(buffer.bytes, buffer.size);
    assert_int_equal(cursor_varint(&cursor), value);
    assert_false(cursor.failed || cursor.left);
    buffer_free(&buffer);
}

TEST(numbers_are_right_at_every_change_of_length)
{
    uint64_t power_of_ten = 1;
    for (int i = 0; i < 64; i++, power_of_ten *= 10) {
        for (uint64_t less = 0; less < 2; less++) {
            check_number((UINT64_C(1) << i) - less);
            check_number(power_of_ten - less);
            check_number(-less);
        }
    }
}

TEST(cursor_fails_for_good_past_the_end)
{
    struct cursor cursor = cursor_over("\x01\x02one\0two", 9);
    assert_int_equal(cursor_integer(&cursor, 2), 0x0201);
    assert_string_equal(cursor_text(&cursor), "one");
    assert_false(cursor.failed);
    assert_string_equal(cursor_text(&cursor), "");
    assert_true(cursor.failed);
    assert_int_equal(cursor_integer(&cursor, 1), 0);
}

TEST(cursor_refuses_a_varint_that_does_not_end)
{
    uint8_t bytes[16];
    memset(bytes, 0xff, sizeof bytes);
    for (size_t size = 0; size <= sizeof bytes; size++) {
        struct cursor cursor = cursor_over(bytes, size);
        cursor_varint(&cursor);
        assert_true(cursor.failed);
    }
}

TEST(errors_gather_context)
{
    struct error *error = error_wrap(error_from_errno(ENOENT, "cannot open %s", "a"), "-F");
    assert_string_equal(error_message(error), "-F: cannot open a: No such file or directory");
    report_error(NULL, error);
}

TEST(output_waits_for_a_descriptor_that_does_not_block)
{
    enum { SIZE = 1 << 20 };
    int ends[2], status;
    assert_int_equal(pipe(ends), 0);
    pid_t reader = fork();
    if (reader == 0) {
        char bytes[4096];
        ssize_t total = 0, count;
        close(ends[1]);
        while ((count = read(ends[0], bytes, sizeof bytes)) > 0)
            total += count;
        _exit(total != SIZE);
    }
    struct output output = {.fd = ends[1]};
    fcntl(output.fd, F_SETFL, O_NONBLOCK);
    buffer_add_repeated(&output.buffer, 'x', SIZE);
    output_commit(&output);
    close(ends[0]);
    close(ends[1]);
    assert_int_equal(waitpid(reader, &status, 0), reader);
    assert_int_equal(status, 0);
    buffer_free(&output.buffer);
}

TEST(output_is_dropped_after_a_failure)
{
    struct output output = {.fd = open("/dev/full", O_WRONLY)};
    buffer_add_text(&output.buffer, "line\n");
    output_flush(&output);
    assert_int_equal(output.buffer.size, 0);
    assert_int_equal(output.failure, ENOSPC);
    close(output.fd);
    buffer_free(&output.buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_right_at_every_change_of_length),
        cmocka_unit_test(cursor_fails_for_good_past_the_end),
        cmocka_unit_test(cursor_refuses_a_varint_that_does_not_end),
        cmocka_unit_test(errors_gather_context),
        cmocka_unit_test(output_waits_for_a_descriptor_that_does_not_block),
        cmocka_unit_test(output_is_dropped_after_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
