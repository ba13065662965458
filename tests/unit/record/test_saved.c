#include "record/saved.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum { MAX_PAYLOAD = 300 };

/* Record number N is always the same, and carries N in its time. */
static const struct record *record_number(uint64_t number, struct buffer *space)
{
    uint64_t bits = hash_mix(1, number % 3 ? number % 7 : number);
    size_t size = number % 10 ? bits % 100 : hash_mix(2, number) % MAX_PAYLOAD;
    space->size = 0;
    buffer_add(space,
               &(struct record){(uint32_t)(sizeof(struct record) + size),
                                bits % 3 ? RECORD_CALL : bits % 14, bits >> 8, bits >> 16,
                                bits >> 24, bits >> 32, number << 8 ^ (number & 1) << 60, bits * 3,
                                ~bits},
               sizeof(struct record));
    buffer_add_repeated(space, 'x', size);
    for (uint64_t i = 0; size && i < number % 4; i++)
        space->bytes[sizeof(struct record) + hash_mix(i, number) % size] = (char)number;
    return (const struct record *)space->bytes;
}

struct checker {
    struct record_consumer consumer;
    struct buffer space;
    uint64_t count;
};

static void check(struct record_consumer *consumer, const struct record *record)
{
    struct checker *checker = CONTAINER_OF(consumer, struct checker, consumer);
    const struct record *expected =
        record_number((uint32_t)(record->time_ns >> 8), &checker->space);
    assert_memory_equal(record, expected, expected->size);
    checker->count++;
}

static struct buffer saved(uint64_t count)
{
    struct output output = {.fd = memfd_create("saved", 0)};
    struct buffer space = {0};
    struct saved_writer *writer = saved_writer_new(&output, 0);
    struct record_consumer *consumer = saved_writer_consumer(writer);
    for (uint64_t number = 0; number < count; number++)
        consumer->consume(consumer, record_number(number, &space));
    saved_writer_finish(writer, 1);
    saved_writer_free(writer);
    buffer_free(&space);
    output_flush(&output);
    size_t size = (size_t)lseek(output.fd, 0, SEEK_CUR);
    assert_int_equal(pread(output.fd, buffer_reserve(&output.buffer, size), size, 0), size);
    output.buffer.size = size;
    close(output.fd);
    return output.buffer;
}

/* Returns how many records came, all of them right. `complaint` is part of the error, or NULL. */
static uint64_t load(const void *bytes, size_t size, const char *complaint)
{
    int fd = memfd_create("saved", 0);
    assert_int_equal(pwrite(fd, bytes, size, 0), size);
    struct checker checker = {.consumer.consume = check};
    struct saved_reader *reader;
    struct error *error = saved_reader_open(fd, (struct saved_reader_options){0}, &reader);
    if (!error) {
        while (saved_reader_step(reader, &checker.consumer) != SAVED_END)
            continue;
        error = saved_reader_verdict(reader);
        saved_reader_free(reader);
    }
    if (complaint ? !error || !strstr(error_message(error), complaint) : error != NULL)
        fail_msg("%zu bytes gave: %s", size, error ? error_message(error) : "no error");
    error_free(error);
    buffer_free(&checker.space);
    close(fd);
    return checker.count;
}

TEST(records_come_back_as_they_were)
{
    for (uint64_t count = 0; count < 200000; count = count * 10 + 1) {
        struct buffer file = saved(count);
        assert_int_equal(load(file.bytes, file.size, NULL), count);
        buffer_free(&file);
    }
}

TEST(a_cut_file_gives_most_of_what_is_left)
{
    struct buffer file = saved(100);
    load(file.bytes, 0, "empty");
    for (size_t size = 1; size < file.size; size++) {
        uint64_t count = load(file.bytes, size, size < 12 ? "not a saved trace" : "cut short");
        assert_true(size < file.size / 2 || count > 15);
    }
    buffer_free(&file);
}

TEST(any_damaged_byte_costs_only_its_block)
{
    struct buffer file = saved(100);
    for (size_t at = 0; at < file.size; at++) {
        file.bytes[at] ^= 0x10;
        uint64_t count = load(file.bytes, file.size,
                              at < 8    ? "not a saved trace"
                              : at < 12 ? "this ltrace reads formats 1 to 2"
                                        : "damaged from byte");
        assert_true(at < 12 || count > 70);
        file.bytes[at] ^= 0x10;
    }
    buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_back_as_they_were),
        cmocka_unit_test(a_cut_file_gives_most_of_what_is_left),
        cmocka_unit_test(any_damaged_byte_costs_only_its_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
