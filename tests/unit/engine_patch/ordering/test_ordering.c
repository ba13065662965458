#include "agent/agent.h"
#include "engine/patch/drain.h"
#include "unit.h"

#include <pthread.h>
#include <sched.h>

enum { RING_SIZE = 64 * 1024, RECORDS = 100000, MAX_WORDS = 13 };

struct agent_state agent_state;

/* Record number N has N in each word of its payload. */
static void *write_records(void *thread)
{
    for (uint64_t number = 0; number < RECORDS; number++) {
        size_t words = number % MAX_WORDS;
        struct record *record = ring_reserve(thread, sizeof *record + MAX_WORDS * sizeof number);
        if (!record)
            abort();
        *record = (struct record){.kind = RECORD_CALL, .frame = number};
        for (size_t i = 0; i < words; i++)
            ((uint64_t *)record->payload)[i] = number;
        ring_add(thread, record, words * sizeof number);
        ring_publish(thread);
    }
    return NULL;
}

struct checker {
    struct record_consumer consumer;
    uint64_t count;
};

static void check(struct record_consumer *consumer, const struct record *record)
{
    uint64_t number = CONTAINER_OF(consumer, struct checker, consumer)->count++;
    assert_int_equal(record->frame, number);
    assert_int_equal(record->size, sizeof *record + number % MAX_WORDS * sizeof number);
    for (size_t i = 0; i < number % MAX_WORDS; i++)
        assert_int_equal(((const uint64_t *)record->payload)[i], number);
}

TEST(records_are_read_after_their_writing_and_before_their_room_is_used_again)
{
    static struct agent_thread thread;
    static uint64_t bytes[RING_SIZE / sizeof(uint64_t)];
    static uint32_t tracer_word;
    agent_state = (struct agent_state){.active = 1, .tracer_word = (address_t)&tracer_word};

    struct checker checker = {.consumer.consume = check};
    struct drain drain;
    drain_init(&drain, &checker.consumer, NULL);
    struct ring *ring = drain_add_ring(&drain, &thread, 1);
    drain_set_bytes(ring, bytes, (address_t)bytes, RING_SIZE);
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, write_records, &thread), 0);
    for (; checker.count < RECORDS && !drain.saw_damage; sched_yield())
        drain_all(&drain);
    assert_false(drain.saw_damage);
    assert_int_equal(pthread_join(writer, NULL), 0);
    drain_remove_ring(&drain, ring);
    drain_free(&drain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_are_read_after_their_writing_and_before_their_room_is_used_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
