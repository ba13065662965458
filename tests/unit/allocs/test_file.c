#include "files.h"
#include "unit.h"

#include <unistd.h>

struct outcome {
    size_t events;
    uint64_t digest;
    bool is_whole;
};

static struct outcome read_some(int fd, size_t most)
{
    struct allocs_reader *reader = file_read(fd);
    struct outcome outcome = {0};
    const struct allocs_event *events;
    for (size_t count; (count = allocs_reader_next(reader, &events));)
        for (size_t i = 0; i < count && outcome.events < most; i++, outcome.events++)
            outcome.digest = hash_mix(outcome.digest, events[i].size << 20 ^ events[i].block);
    outcome.is_whole = allocs_reader_judge(reader, "file", NULL);
    allocs_reader_free(reader);
    return outcome;
}

static int churn(size_t calls)
{
    struct allocs_writer writer;
    file_start(&writer);
    file_add_churn(&writer, calls, 1, 1000);
    return file_finish(&writer);
}

TEST(numbers_of_every_length_come_back)
{
    struct allocs_writer writer;
    file_start(&writer);
    for (unsigned bits = 0; bits <= 46; bits++) {
        uint64_t power = UINT64_C(1) << bits;
        allocs_write_context(&writer, bits, (uint64_t)bits * ALLOCS_TICK_NS);
        allocs_write_allocate(
            &writer, &(struct allocs_request){ALLOCS_MEMALIGN, 0, power - 1, power}, false);
    }
    int fd = file_finish(&writer);
    struct allocs_reader *reader = file_read(fd);
    const struct allocs_event *events;
    assert_int_equal(allocs_reader_next(reader, &events), 47);
    for (unsigned bits = 0; bits <= 46; bits++) {
        assert_int_equal(events[bits].size, (UINT64_C(1) << bits) - 1);
        assert_int_equal(events[bits].alignment_log, bits);
        assert_int_equal(events[bits].thread, bits);
        assert_int_equal(events[bits].block, bits);
        assert_int_equal(events[bits].time_ns, bits * ALLOCS_TICK_NS);
    }
    allocs_reader_free(reader);
    close(fd);
}

TEST(every_cut_gives_a_prefix)
{
    int whole = churn(1000), fd = churn(1000);
    assert_true(read_some(fd, SIZE_MAX).is_whole);
    off_t full = lseek(fd, 0, SEEK_END);
    for (off_t size = full - 1; size >= (off_t)sizeof(struct allocs_header); size -= 3) {
        assert_int_equal(ftruncate(fd, size), 0);
        struct outcome cut = read_some(fd, SIZE_MAX);
        assert_false(cut.is_whole);
        assert_true(cut.events || size < full / 2);
        assert_int_equal(cut.digest, read_some(whole, cut.events).digest);
    }
    close(fd);
    close(whole);
}

TEST(damage_gives_no_wrong_event)
{
    int whole = churn(1000), fd = churn(1000);
    for (off_t at = sizeof(struct allocs_header), end = lseek(fd, 0, SEEK_END); at < end; at += 7) {
        uint8_t byte;
        assert_int_equal(pread(fd, &byte, 1, at), 1);
        assert_int_equal(pwrite(fd, &(uint8_t){byte ^ 0x21}, 1, at), 1);
        struct outcome damaged = read_some(fd, SIZE_MAX);
        assert_int_equal(damaged.digest, read_some(whole, damaged.events).digest);
        assert_true(!damaged.is_whole || damaged.events == 1000);
        assert_int_equal(pwrite(fd, &byte, 1, at), 1);
    }
    close(fd);
    close(whole);
}

TEST(a_block_that_is_not_live_is_damage)
{
    struct allocs_writer writer;
    file_start(&writer);
    uint32_t block = allocs_write_allocate(&writer, &(struct allocs_request){.size = 5}, false);
    allocs_write_release(&writer, ALLOCS_FREE, block);
    allocs_write_release(&writer, ALLOCS_FREE, block);
    int fd = file_finish(&writer);
    struct outcome outcome = read_some(fd, SIZE_MAX);
    assert_int_equal(outcome.events, 2);
    assert_false(outcome.is_whole);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_of_every_length_come_back),
        cmocka_unit_test(every_cut_gives_a_prefix),
        cmocka_unit_test(damage_gives_no_wrong_event),
        cmocka_unit_test(a_block_that_is_not_live_is_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
