#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"
#include "unit.h"

#include <string.h>

enum { KEYS = 700 };

/* Page addresses, whose low bits are all alike. */
static uint64_t key_of(size_t index)
{
    return (uint64_t)index << 12;
}

static void check_against(const struct map *map, void *const *model)
{
    size_t present = 0, walked = 0;
    for (size_t i = 0; i < KEYS; i++) {
        assert_ptr_equal(map_get(map, key_of(i)), model[i]);
        present += model[i] != NULL;
    }
    MAP_EACH (entry, map) {
        assert_ptr_equal(entry->value, model[entry->key >> 12]);
        walked++;
    }
    assert_int_equal(map->count, present);
    assert_int_equal(walked, present);
}

TEST(map_agrees_with_an_array_under_random_changes)
{
    struct map map = {0};
    void *model[KEYS] = {0};
    assert_null(map_remove(&map, 0));
    check_against(&map, model);
    uint64_t random = 1;
    for (uintptr_t step = 1; step <= 50000; step++) {
        random = hash_mix(random, step);
        size_t i = random % KEYS;
        void *value = (random >> 40) % 2 ? (void *)step : NULL;
        void *old = value ? map_put(&map, key_of(i), value) : map_remove(&map, key_of(i));
        assert_ptr_equal(old, model[i]);
        model[i] = value;
        if (step % 500 == 0)
            check_against(&map, model);
    }
    map_free(&map);
}

TEST(map_does_not_grow_when_keys_come_and_go)
{
    struct map map = {0};
    for (uint64_t key = 0; key < 100000; key++) {
        map_put(&map, key, NEW(int));
        free(map_remove(&map, key - 4));
    }
    assert_int_equal(map.count, 4);
    assert_in_range(map.capacity, 4, 64);
    map_free_with_values(&map);
}

TEST(name_map_compares_whole_keys)
{
    static const char text[KEYS] = "ab";
    struct name_map map = {0};
    assert_null(name_map_get(&map, text, 0));
    for (uintptr_t length = 0; length < KEYS; length += 2)
        assert_null(name_map_put(&map, text, length, (void *)(length + 1)));
    for (uintptr_t length = 0; length < KEYS; length++)
        assert_int_equal(name_map_get(&map, text, length), length % 2 ? 0 : length + 1);
    assert_int_equal(name_map_put(&map, "abc", 2, &map), 3);
    assert_ptr_equal(name_map_get(&map, text, 2), &map);
    name_map_free(&map);
}

TEST(vector_keeps_its_order_as_it_grows)
{
    VECTOR(int) numbers = {0};
    int next = 0;
    VECTOR_EACH (number, &numbers)
        fail();
    for (int i = 0; i < 1000; i++)
        VECTOR_PUSH(&numbers, i);
    VECTOR_EACH (number, &numbers)
        assert_int_equal(*number, next++);
    assert_int_equal(next, 1000);
    VECTOR_FREE(&numbers);
    assert_int_equal(numbers.count, 0);
}

TEST(arena_gives_aligned_memory_that_does_not_overlap)
{
    struct arena arena = {0};
    unsigned char *blocks[200];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = memset(arena_take(&arena, i * i * 9), (int)i, i * i * 9);
        assert_int_equal((uintptr_t)blocks[i] % _Alignof(max_align_t), 0);
    }
    for (size_t i = 1; i < COUNT_OF(blocks); i++) {
        assert_int_equal(blocks[i][0], i);
        assert_int_equal(blocks[i][i * i * 9 - 1], i);
    }
    arena_free(&arena);
}

TEST(arena_reuses_a_block_after_a_reset)
{
    struct arena arena = {0};
    char *first = arena_string(&arena, "dirty");
    arena_reset(&arena);
    assert_ptr_equal(arena_zeroed(&arena, 6), first);
    assert_memory_equal(first, (char[6]){0}, 6);
    assert_string_equal(arena_substring(&arena, "harbour", 4), "harb");
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array_under_random_changes),
        cmocka_unit_test(map_does_not_grow_when_keys_come_and_go),
        cmocka_unit_test(name_map_compares_whole_keys),
        cmocka_unit_test(vector_keeps_its_order_as_it_grows),
        cmocka_unit_test(arena_gives_aligned_memory_that_does_not_overlap),
        cmocka_unit_test(arena_reuses_a_block_after_a_reset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
