/* Size, effort and safety, whatever the tracee, the limits or a payload hold. */
#include "call.h"
#include "capture/payload.h"
#include "unit.h"

#include <sys/mman.h>

struct tree {
    int number;
    const char *name;
    struct tree *left, *right;
};

static const char rich_prototype[] =
    "typedef tree = struct;\ntypedef tree = struct(int, string, tree*, tree*);\n"
    "int f(tree*, array(string,zero)*, string(uint*), sockaddr, bitvec(struct(long))*, timespec*, "
    "sigset*, ldouble*, when(arg9 & 1, time), format);";

static const char *enter_rich(struct call *call)
{
    static struct tree leaf = {2, "leaf", &leaf, NULL}, root = {1, "root", &leaf, &leaf};
    static const char *const words[] = {"one", "two", NULL};
    static const long pair[] = {2, 0};
    call->registers = WORDS(AT(&root), AT(words), AT(L"wide"), AT(pair), AT(pair), AT(pair),
                            AT(pair), AT(pair), 1, AT("%s %d"), AT("text"), 77);
    return call_capture(call, CAPTURE_ENTRY);
}

TEST(the_encoding_is_as_documented)
{
    static const uint8_t expected[] = "\x32\xd0\x55"
                                      "\x51\x0fSELECT sleep(1)"
                                      "\x11\x0f"
                                      "\x71\x02\x20\x30"
                                      "\x71\x02\x51\x02%x\xc1\x12\x11\xff";
    struct call *call = *state;
    CALL_ENTER(call, "int query(addr, string, ulong, struct(long, addr)*, format)", 0x55d0,
               AT("SELECT sleep(1)"), 15, AT(((long[]){-1, 0})), AT("%x"), 255);
    assert_int_equal(call->payload_size, sizeof expected - 1);
    assert_memory_equal(call->payload, expected, sizeof expected - 1);
}

TEST(a_short_string_takes_one_read_within_its_page)
{
    struct call *call = *state;
    call->limits.string = 100000;
    char *text = copy_before_hole("short", 6);
    assert_string_equal(CALL_ENTER(call, "void f(int, string)", 1, AT(text)), "1, \"short\"");
    assert_int_equal(call->memory.reads, 1);
    assert_int_equal(call->memory.highest, AT(text + 6));
}

TEST(huge_limits_and_lengths_are_bounded)
{
    const size_t size = 4 * PAYLOAD_MAX_SIZE;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(memory, 'x', size);
    struct call *call = *state;
    call->limits = (struct plan_limits){.string = UINT32_MAX, .array = UINT32_MAX};

    const char *text = CALL_ENTER(call, "void f(bytes[arg2], ulong)", AT(memory), -1);
    assert_string_equal(strrchr(text, '"'), "\"..., 18446744073709551615");
    assert_true(call->plan->payload_max[CAPTURE_ENTRY] <= PAYLOAD_MAX_SIZE);

    text = CALL_ENTER(call, "void f(format, int)", AT(memory), 5);
    assert_string_equal(strrchr(text, '"'), "\"..., ..., 5");
    assert_true(call->memory.reads < 4096);

    text = CALL_ENTER(call, "void f(array(array(char,64),arg2)*, long)", AT(memory), INT64_MAX);
    assert_string_equal(strrchr(text, '\''), "'... ]... ], 9223372036854775807");
    assert_true(call->memory.reads < 2 * PAYLOAD_MAX_ITEMS);
    munmap(memory, size);
}

TEST(a_tree_that_doubles_at_each_level_is_bounded)
{
    struct tree trees[2 * PAYLOAD_MAX_DEPTH] = {0};
    for (size_t i = 0; i + 1 < COUNT_OF(trees); i++)
        trees[i].left = trees[i].right = &trees[i + 1];
    struct call *call = *state;
    call->limits.array = UINT32_MAX;
    const char *text = CALL_ENTER(call, rich_prototype, AT(trees));
    assert_null(strchr(text, '?'));
    assert_true(call->memory.reads < 2 * PAYLOAD_MAX_ITEMS);
}

TEST(little_room_truncates_and_never_damages)
{
    struct call *call = *state;
    call_compile(call, rich_prototype);
    char *whole = alloc_string(enter_rich(call));
    assert_null(strstr(whole, "..."));
    for (call->room = 1; call->room < 600; call->room++) {
        const char *text = enter_rich(call);
        assert_true(!strcmp(text, whole) || strstr(text, "...") || strchr(text, '?'));
        if (call->room >= 11 * PAYLOAD_HEAD_MAX)
            assert_non_null(strstr(text, "1970-01-01T00:00:01Z"));
    }
    assert_string_equal(enter_rich(call), whole);
    free(whole);
}

TEST(outputs_beyond_the_kept_words_are_unknown)
{
    struct call *call = *state;
    struct buffer prototype = {0};
    buffer_add_text(&prototype, "void f(+int");
    for (int i = 1; i < PROTOTYPE_MAX_PARAMETERS; i++)
        buffer_add_text(&prototype, ", int");
    buffer_add_text(&prototype, ")");
    CALL_ENTER(call, buffer_text(&prototype), 1, 2);
    assert_true(call->plan->kept_count <= CAPTURE_KEPT);
    assert_memory_equal(call_return(call, 0), "1, 2, 0", 7);
    assert_string_equal(strrchr(buffer_text(&call->text), ','), ", ? = <void>");
    buffer_free(&prototype);
}

TEST(hostile_payloads_give_printable_text)
{
    struct call *call = *state;
    call_compile(call, rich_prototype);
    enter_rich(call);
    for (uint64_t round = 0, seed = 1; round < 50000; round++) {
        size_t size = round % 4 ? call->payload_size : 1 + random_below(&seed, call->payload_size);
        uint8_t *payload = alloc_copy(call->payload, size);
        for (uint64_t changes = random_below(&seed, 4); changes; changes--)
            payload[random_below(&seed, size)] = (uint8_t)random_below(&seed, 256);
        assert_printable(call_render(call, CAPTURE_ENTRY, payload, size));
        assert_true(call->text.size < 8192);
        free(payload);
    }
    assert_string_equal(call_render(call, CAPTURE_RETURN, NULL, 0), "= ?");
}

TEST(a_payload_cannot_nest_without_end)
{
    struct call *call = *state;
    struct buffer payload = {0};
    for (int i = 0; i < 100000; i++)
        buffer_add(&payload, "\x71\x03\x10\x30", 4);
    call_compile(call, rich_prototype);
    call_render(call, CAPTURE_ENTRY, (const uint8_t *)payload.bytes, payload.size);
    assert_in_range(call->text.size, PAYLOAD_MAX_DEPTH, 16 * PAYLOAD_MAX_DEPTH);
    buffer_free(&payload);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CALL_TEST(the_encoding_is_as_documented),
        CALL_TEST(a_short_string_takes_one_read_within_its_page),
        CALL_TEST(huge_limits_and_lengths_are_bounded),
        CALL_TEST(a_tree_that_doubles_at_each_level_is_bounded),
        CALL_TEST(little_room_truncates_and_never_damages),
        CALL_TEST(outputs_beyond_the_kept_words_are_unknown),
        CALL_TEST(hostile_payloads_give_printable_text),
        CALL_TEST(a_payload_cannot_nest_without_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
