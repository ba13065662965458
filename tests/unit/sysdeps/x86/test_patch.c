/* Which code can be patched, and that it does the same when it runs through its thunk. */
#include "sample.h"
#include "sysdeps/patch.h"

#include <sys/mman.h>

enum { THUNK_AT = SAMPLE_AT + 0x800, WORD_AT = 0x100, CALLEE_AT = 0x200, TRAMPOLINE_AT = 0x300 };

static const struct {
    const char *name, *hex;
    size_t function_size;
    enum patch_verdict verdict;
    size_t size, instructions;
} entries[] = {
    {"frame", "55 48 89 e5 48 83 ec 10 c9 c3", 10, PATCH_POSSIBLE, 8, 3},
    {"one instruction", "b8 01 00 00 00 c3", 6, PATCH_POSSIBLE, 5, 1},
    {"endbr64", "f3 0f 1e fa 53 5b c3", 7, PATCH_POSSIBLE, 5, 2},
    {"call that ends the patch", "50 e8 00 01 00 00 59 c3", 8, PATCH_POSSIBLE, 6, 2},
    {"nop after it", "31 c0 c3 0f 1f 00", 3, PATCH_POSSIBLE, 5, 2},
    {"int3 after it", "c3 cc cc cc cc", 1, PATCH_POSSIBLE, 5, 1},
    {"code after it", "31 c0 c3 55 48 89 e5", 3, PATCH_TOO_SHORT, 0, 0},
    {"early return", "c3 90 90 90 90 c3", 6, PATCH_TOO_SHORT, 0, 0},
    {"runs into the next", "31 c0 b8 01 00 00 00", 2, PATCH_TOO_SHORT, 0, 0},
    {"call that returns into the patch", "50 ff d7 59 c3", 5, PATCH_UNMOVABLE, 0, 0},
    {"system call", "31 c0 0f 05 90 c3", 6, PATCH_UNMOVABLE, 0, 0},
    {"pushf", "9c 58 90 90 90 c3", 6, PATCH_UNMOVABLE, 0, 0},
    {"no instruction", "06 06 06 06 06", 5, PATCH_UNMOVABLE, 0, 0},
};

TEST(entries_are_measured)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        struct sample sample;
        struct patch_extent extent;
        enum patch_verdict verdict = patch_measure(
            PATCH_ENTRY, sample_load(&sample, entries[i].hex), entries[i].function_size, &extent);
        if (verdict != entries[i].verdict ||
            (verdict == PATCH_POSSIBLE &&
             (extent.size != entries[i].size || extent.instructions != entries[i].instructions)))
            fail_msg("%s: verdict %d, %zu bytes", entries[i].name, verdict, extent.size);
    }
}

TEST(padding_ends_where_a_function_could_begin)
{
    struct sample sample;
    struct patch_extent extent;
    struct code code = *sample_load(&sample, "c3 90 90 90 90");
    code.address += 14;
    assert_int_equal(patch_measure(PATCH_ENTRY, &code, 1, &extent), PATCH_TOO_SHORT);
}

/* Functions of one argument. The word at WORD_AT points to CALLEE_AT, which adds 1000. */
static const struct {
    const char *name, *hex;
    enum patch_kind kind;
} functions[] = {
    {"frame", "55 48 89 e5 48 8d 47 05 5d c3", PATCH_ENTRY},
    {"short branch", "85 ff 74 05 8d 47 07 90 c3 b8 63 00 00 00 c3", PATCH_ENTRY},
    {"long branch", "85 ff 0f 85 f8 01 00 00 31 c0 c3", PATCH_ENTRY},
    {"relative load", "90 48 8b 05 f8 00 00 00 48 01 f8 c3", PATCH_ENTRY},
    {"call", "50 e8 fa 01 00 00 59 ff c0 c3", PATCH_ENTRY},
    {"tail call", "ff c7 e9 f9 01 00 00", PATCH_ENTRY},
    {"padded", "89 f8 c3 90 90", PATCH_ENTRY},
    {"jump through a slot", "ff 25 fa 00 00 00", PATCH_JUMP},
    {"call through a slot", "ff 15 fa 00 00 00 ff c0 c3", PATCH_CALL},
};

/* Counts its calls in the word before WORD_AT, and sends the thunk on to its `go`. */
static void put_trampoline(uint8_t *page)
{
    struct sample sample;
    const struct code *code = sample_load(&sample, "ff 05 f2 fd ff ff "  /* incl count(%rip) */
                                                   "48 8b 04 24 "        /* mov (%rsp), %rax */
                                                   "48 83 c0 05 "        /* add $5, %rax */
                                                   "48 89 44 24 f0 c3"); /* mov %rax, -16(%rsp) */
    memcpy(page + TRAMPOLINE_AT, code->bytes, code->size);
}

static void check_function(uint8_t *page, size_t index)
{
    struct sample sample, callee;
    struct code code = *sample_load(&sample, functions[index].hex);
    sample_put_word(&sample, WORD_AT, SAMPLE_AT + CALLEE_AT);
    memcpy(page, sample.page, SAMPLE_SIZE);
    memcpy(page + CALLEE_AT, sample_load(&callee, "8d 87 e8 03 00 00 c3")->bytes, 7);
    put_trampoline(page);
    int (*volatile function)(long) = (int (*)(long))(uintptr_t)page;
    int expected[] = {function(0), function(3)};

    struct patch_extent extent;
    struct thunk thunk;
    size_t size = code.bytes[2] == 0xc3 ? 3 : code.size;
    assert_int_equal(patch_measure(functions[index].kind, &code, size, &extent), PATCH_POSSIBLE);
    code.size = extent.size;
    assert_true(patch_build(functions[index].kind, &code, THUNK_AT, &thunk, page));
    assert_int_equal(thunk.moves.count, extent.instructions);
    assert_int_equal(thunk.moves.items[0].to, thunk_layout.go);
    memcpy(thunk.bytes, &(address_t){SAMPLE_AT + TRAMPOLINE_AT}, sizeof(address_t));
    memcpy(page + (THUNK_AT - SAMPLE_AT), thunk.bytes, thunk.size);
    if (function(0) != expected[0] || function(3) != expected[1] || page[WORD_AT - 8] != 2)
        fail_msg("%s differs through its thunk", functions[index].name);
}

TEST(patched_functions_call_the_trampoline_and_do_the_same)
{
    uint8_t *page = mmap((void *)SAMPLE_AT, SAMPLE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    assert_ptr_equal(page, SAMPLE_AT);
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        check_function(page, i);
    munmap(page, SAMPLE_SIZE);
}

TEST(a_thunk_out_of_reach_is_refused)
{
    struct sample sample;
    struct thunk thunk;
    uint8_t patch[PATCH_MAX];
    assert_false(patch_build(PATCH_ENTRY, sample_load(&sample, "b8 01 00 00 00"),
                             SAMPLE_AT + (UINT64_C(1) << 32), &thunk, patch));
}

struct findings {
    struct branch_search search;
    address_t from[8];
    size_t count;
};

static void note_branch(struct branch_search *search, address_t from, address_t to)
{
    struct findings *findings = CONTAINER_OF(search, struct findings, search);
    assert_int_equal(to, SAMPLE_AT + 1);
    findings->from[findings->count++] = from - SAMPLE_AT;
}

TEST(branches_to_marked_addresses_are_found)
{
    struct sample sample;
    struct findings findings = {{SAMPLE_AT, SAMPLE_AT + 8, &(uint8_t){2}, note_branch}, {0}, 0};
    patch_find_branches(sample_load(&sample, "90 90 eb fd 75 fb e9 f6 ff ff ff 0f 84 f0 ff ff ff "
                                             "e8 eb ff ff ff eb e8 e9 00"),
                        &findings.search);
    const address_t expected[] = {2, 4, 6, 11, 17};
    assert_int_equal(findings.count, COUNT_OF(expected));
    assert_memory_equal(findings.from, expected, sizeof expected);
}

TEST(jump_tables_are_feared_only_without_a_frame)
{
    struct sample sample;
    assert_true(patch_fears_jump_table(sample_load(&sample, "89 ff ff 24 fd 00 10 00 00")));
    assert_true(patch_fears_jump_table(sample_load(&sample, "48 01 d0 ff e0")));
    assert_false(patch_fears_jump_table(sample_load(&sample, "53 48 01 d0 ff e0")));
    assert_false(patch_fears_jump_table(sample_load(&sample, "48 8b 07 ff e0")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_are_measured),
        cmocka_unit_test(padding_ends_where_a_function_could_begin),
        cmocka_unit_test(patched_functions_call_the_trampoline_and_do_the_same),
        cmocka_unit_test(a_thunk_out_of_reach_is_refused),
        cmocka_unit_test(branches_to_marked_addresses_are_found),
        cmocka_unit_test(jump_tables_are_feared_only_without_a_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
