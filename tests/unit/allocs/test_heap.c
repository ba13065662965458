/* Orders of calls that real programs make only by chance. */
#include "allocs/record/heap.h"
#include "capture/payload.h"
#include "files.h"
#include "unit.h"

#include <unistd.h>

enum { TOP = 0x9000, BELOW = 0x8000, A = 0x100, B = 0x200 };

struct scene {
    struct heap heap;
    struct heap_thread one, two;
};

static void start(struct scene *scene)
{
    *scene = (struct scene){.one = {.heap = &scene->heap, .number = 1},
                            .two = {.heap = &scene->heap, .number = 2}};
    file_start(&scene->heap.writer);
}

static void send(struct heap_thread *thread, enum record_kind kind, const char *name,
                 uint64_t frame, const uint64_t words[2])
{
    const struct allocs_symbol *symbol = allocs_symbol_find(name);
    size_t size = sizeof(struct record) + (size_t)2 * PAYLOAD_HEAD_MAX;
    struct record *record = alloc_zeroed(size, 1);
    *record = (struct record){.size = size, .probe = symbol->function, .frame = frame};
    for (size_t i = 0; i < 2; i++) {
        record->payload[i * PAYLOAD_HEAD_MAX] = PAYLOAD_NUMBER << 4 | sizeof *words;
        memcpy(record->payload + i * PAYLOAD_HEAD_MAX + 1, &words[i], sizeof *words);
    }
    (kind == RECORD_CALL ? heap_enter : heap_return)(thread, symbol, record);
    free(record);
}

static void enter(struct heap_thread *thread, const char *name, uint64_t frame, uint64_t first,
                  uint64_t second)
{
    send(thread, RECORD_CALL, name, frame, (uint64_t[]){first, second});
}

static void leave(struct heap_thread *thread, const char *name, uint64_t frame, uint64_t result)
{
    send(thread, RECORD_RETURN, name, frame, (uint64_t[]){result, 0});
}

static void call(struct heap_thread *thread, const char *name, uint64_t frame, uint64_t argument,
                 uint64_t result)
{
    enter(thread, name, frame, argument, 0);
    leave(thread, name, frame, result);
}

/* Each event is its function, a sign for its action, and its block. */
static void expect(struct scene *scene, const char *expected)
{
    static const char *const signs[] = {"+", "-", "~", "?+", "?", " null", " failed"};
    address_table_free(&scene->heap.blocks);
    int fd = file_finish(&scene->heap.writer);
    struct allocs_reader *reader = file_read(fd);
    const struct allocs_event *events;
    struct buffer text = {0};
    for (size_t i = 0, count = allocs_reader_next(reader, &events); i < count; i++) {
        buffer_add_format(&text, "%s%s%s", i ? ", " : "", allocs_function_name(events[i].function),
                          signs[events[i].action]);
        if (events[i].action <= ALLOCS_RESIZE_EARLIER)
            buffer_add_unsigned(&text, events[i].block);
    }
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    allocs_reader_free(reader);
    close(fd);
}

TEST(another_thread_gets_the_address_that_realloc_is_leaving)
{
    struct scene scene;
    start(&scene);
    call(&scene.one, "malloc", TOP, 10, A);
    enter(&scene.one, "realloc", TOP, A, 500);
    call(&scene.two, "malloc", TOP, 10, A);
    leave(&scene.one, "realloc", TOP, B);
    call(&scene.two, "free", TOP, A, 0);
    call(&scene.two, "free", TOP, B, 0);
    expect(&scene, "malloc+0, malloc+1, realloc~0, free-1, free-0");
}

TEST(a_failed_realloc_keeps_its_block_and_one_to_size_zero_frees_it)
{
    struct scene scene;
    start(&scene);
    call(&scene.one, "malloc", TOP, 10, A);
    enter(&scene.one, "realloc", TOP, A, 500);
    leave(&scene.one, "realloc", TOP, 0);
    enter(&scene.one, "realloc", TOP, A, 0);
    call(&scene.one, "free", BELOW, A, 0);
    leave(&scene.one, "realloc", TOP, 0);
    expect(&scene, "malloc+0, realloc failed, realloc-0");
}

TEST(a_new_handler_frees_and_new_tries_again)
{
    struct scene scene;
    start(&scene);
    call(&scene.one, "malloc", TOP, 1000, A);
    enter(&scene.one, "_Znwm", TOP, 500, 0);
    call(&scene.one, "malloc", BELOW, 500, 0);
    call(&scene.one, "free", BELOW, A, 0);
    call(&scene.one, "malloc", BELOW, 500, A);
    leave(&scene.one, "_Znwm", TOP, A);
    expect(&scene, "malloc+0, free-0, new+0");
}

TEST(an_address_that_comes_again_was_freed_unseen)
{
    struct scene scene;
    start(&scene);
    call(&scene.one, "malloc", TOP, 10, A);
    call(&scene.one, "malloc", TOP, 10, A);
    call(&scene.one, "free", TOP, A, 0);
    expect(&scene, "malloc+0, malloc+1, unseen-0, free-1");
}

TEST(a_free_that_is_handed_on_counts_once)
{
    struct scene scene;
    start(&scene);
    const address_t addresses[] = {A, A, 0, 0};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        enter(&scene.one, "_ZdlPv", TOP, addresses[i], 0);
        enter(&scene.one, "free", BELOW, addresses[i], 0);
    }
    expect(&scene, "delete?, delete?, delete null, delete null");
}

TEST(only_an_exiting_thread_empties_its_cache)
{
    struct scene scene;
    start(&scene);
    for (int exits = 0; exits < 2; exits++) {
        struct heap_thread *thread = exits ? &scene.two : &scene.one;
        call(thread, "free", TOP, A, 0);
        call(thread, "free", TOP, 0, 0);
        call(thread, "free", TOP, B, 0);
        heap_end_thread(thread, exits);
    }
    expect(&scene, "free?, free null, free?, free?, free null");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_thread_gets_the_address_that_realloc_is_leaving),
        cmocka_unit_test(a_failed_realloc_keeps_its_block_and_one_to_size_zero_frees_it),
        cmocka_unit_test(a_new_handler_frees_and_new_tries_again),
        cmocka_unit_test(an_address_that_comes_again_was_freed_unseen),
        cmocka_unit_test(a_free_that_is_handed_on_counts_once),
        cmocka_unit_test(only_an_exiting_thread_empties_its_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
