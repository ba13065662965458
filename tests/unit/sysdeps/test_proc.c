#include "sysdeps/proc.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

#define MIB (UINT64_C(1) << 20)

enum { SIZE = 64 * 1024 };

/* Bounds are in MiB. */
struct layout {
    address_t start, end;
    const char *path;
};

static address_t gap_near(const struct layout *layout, address_t near, size_t size)
{
    struct mappings mappings = {0};
    for (; layout->path; layout++)
        VECTOR_PUSH(&mappings.all, (struct mapping){.start = layout->start * MIB,
                                                    .end = layout->end * MIB,
                                                    .path = layout->path});
    address_t gap = mappings_find_gap(&mappings, near * MIB, size);
    mappings_free(&mappings);
    return gap;
}

TEST(the_top_of_the_nearest_gap_is_taken)
{
    const struct layout layout[] = {{4, 5, "a"}, {5, 6, "a"}, {90, 91, "b"}, {93, 94, "c"}, {0}};
    assert_int_equal(gap_near(layout, 5, SIZE), 4 * MIB - SIZE);
    assert_int_equal(gap_near(layout, 90, SIZE), 90 * MIB - SIZE);
    assert_int_equal(gap_near(layout, 93, SIZE), 93 * MIB - SIZE);
    assert_int_equal(gap_near(layout, 93, 2 * MIB), 91 * MIB);
    assert_int_equal(gap_near(layout, 93, 3 * MIB), 87 * MIB);
    assert_int_equal(gap_near(layout, 93, 100 * MIB), 0);
}

TEST(null_pointers_the_heap_and_the_stack_keep_their_room)
{
    const struct layout layout[] = {{1, 2, "a"},
                                    {10, 11, "[heap]"},
                                    {500, 501, "b"},
                                    {2000, 2001, "c"},
                                    {3000, 3001, "[stack]"},
                                    {4000, 4001, "d"},
                                    {0}};
    for (const struct layout *each = layout; each->path; each++)
        assert_int_equal(gap_near(layout, each->start, SIZE), 2000 * MIB - SIZE);
    assert_int_equal(gap_near((const struct layout[]){{0}}, 1, SIZE), 0);
}

TEST(failing_a_near_gap_the_highest_within_reach_is_taken)
{
    struct mapping all[] = {{.start = 1 * MIB, .end = 90 * MIB, .path = "a"},
                            {.start = 100 * MIB, .end = 101 * MIB, .path = "[heap]"},
                            {.start = 3000 * MIB, .end = 3001 * MIB, .path = "b"},
                            {.start = 4000 * MIB, .end = 4001 * MIB, .path = "[stack]"}};
    const struct mappings mappings = {.all = {all, COUNT_OF(all), COUNT_OF(all)}};
    assert_int_equal(mappings_find_high_gap(&mappings, 5 * MIB, 900 * MIB, SIZE), 900 * MIB - SIZE);
    assert_int_equal(mappings_find_high_gap(&mappings, 5 * MIB, 150 * MIB, SIZE), 100 * MIB - SIZE);
    assert_int_equal(mappings_find_high_gap(&mappings, 3000 * MIB, 3900 * MIB, SIZE), 0);
}

TEST(the_gap_above_a_mapping_leaves_room_to_the_heap_and_the_stack)
{
    struct mapping all[] = {{.start = 1 * MIB, .end = 2 * MIB, .path = "a"},
                            {.start = 2 * MIB, .end = 3 * MIB, .path = "[heap]"},
                            {.start = 90 * MIB, .end = 91 * MIB, .path = "loader"},
                            {.start = 91 * MIB, .end = 92 * MIB, .path = "[vdso]"},
                            {.start = 220 * MIB, .end = 221 * MIB, .path = "[stack]"}};
    const struct mappings mappings = {.all = {all, COUNT_OF(all), COUNT_OF(all)}};
    assert_int_equal(mappings_gap_above(&mappings, 91 * MIB - 8, SIZE), 92 * MIB);
    assert_int_equal(mappings_gap_above(&mappings, 91 * MIB, 100 * MIB), 0);
    assert_int_equal(mappings_gap_above(&mappings, 2 * MIB, SIZE), 0);
}

TEST(a_gap_of_our_own_can_be_mapped_and_found)
{
    struct mappings mappings;
    assert_true(proc_read_mappings(getpid(), &mappings));
    address_t gap = mappings_find_gap(&mappings, (address_t)gap_near, SIZE);
    assert_null(mappings_find(&mappings, gap));
    mappings_free(&mappings);

    int fd = memfd_create("two words", MFD_CLOEXEC);
    assert_ptr_equal(mmap((void *)gap, SIZE, PROT_READ, MAP_SHARED | MAP_FIXED_NOREPLACE, fd, SIZE),
                     (void *)gap);
    assert_true(proc_read_mappings(getpid(), &mappings));
    const struct mapping *found = mappings_find(&mappings, gap + SIZE - 1);
    assert_true(found->start == gap && found->end == gap + SIZE && found->offset == SIZE);
    assert_true(found->readable && found->shared && found->deleted && !found->executable);
    assert_string_equal(found->path, "/memfd:two words");
    mappings_free(&mappings);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_top_of_the_nearest_gap_is_taken),
        cmocka_unit_test(null_pointers_the_heap_and_the_stack_keep_their_room),
        cmocka_unit_test(failing_a_near_gap_the_highest_within_reach_is_taken),
        cmocka_unit_test(the_gap_above_a_mapping_leaves_room_to_the_heap_and_the_stack),
        cmocka_unit_test(a_gap_of_our_own_can_be_mapped_and_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
