#include "capture/payload.h"
#include "decode/quick.h"
#include "unit.h"

enum { PARAMETERS = 3 };

static const struct type nothing = {TYPE_VOID, .alignment = 1};
static const struct type letter = {TYPE_INTEGER, LENS_CHAR, .size = 1};
static const struct type letters = {TYPE_ARRAY, LENS_STRING, .target = &letter};
static const struct type types[] = {
    {TYPE_INTEGER, .size = 1, .is_signed = true},
    {TYPE_INTEGER, .size = 2},
    {TYPE_INTEGER, .size = 4, .is_signed = true},
    {TYPE_INTEGER, .size = 8, .is_signed = true},
    {TYPE_INTEGER, .size = 8},
    {TYPE_INTEGER, LENS_GUESS, .size = 8, .is_signed = true},
    {TYPE_INTEGER, LENS_HEX, .size = 4},
    {TYPE_INTEGER, LENS_HIDE, .size = 4},
    {TYPE_POINTER, .size = 8, .target = &nothing},
    {TYPE_POINTER, .size = 8, .target = &letters},
    {TYPE_POINTER, .size = 8, .target = &letter},
};

static uint64_t next_random(uint64_t *seed)
{
    return *seed = hash_mix(*seed, 1);
}

/* Mostly an item that suits the type. */
static void add_item(struct buffer *payload, const struct type *type, uint64_t *seed)
{
    uint64_t choice = next_random(seed), number = next_random(seed) >> choice % 64;
    unsigned tag = type->kind == TYPE_INTEGER ? PAYLOAD_NUMBER + (choice >> 8 & 1)
                   : type->target == &letters ? PAYLOAD_BYTES + (choice >> 8 & 1)
                                              : PAYLOAD_ADDRESS;
    if ((choice >> 16) % 8 == 0)
        tag = choice >> 24 & 15;
    bool has_bytes = tag == PAYLOAD_BYTES || tag == PAYLOAD_BYTES_CUT;
    number = has_bytes ? number % 20 : number;
    size_t width = number ? (size_t)(71 - __builtin_clzll(number)) / 8 : 0;
    buffer_add_char(payload, (char)(tag << 4 | width));
    buffer_add(payload, &number, width);
    buffer_add_repeated(payload, (char)(choice >> 32), has_bytes ? number : 0);
}

TEST(the_short_cut_writes_what_the_long_way_does)
{
    const struct render_limits limits = {.string = 12, .array = 4};
    struct buffer payload = {0}, quick = {0}, slow = {0};
    struct arena arena = {0};
    uint64_t seed = 1, taken = 0;
    for (int round = 0; round < 200000; round++) {
        struct parameter parameters[PARAMETERS] = {0};
        payload.size = quick.size = slow.size = 0;
        for (size_t i = 0; i < PARAMETERS; i++) {
            parameters[i].type = &types[next_random(&seed) % COUNT_OF(types)];
            add_item(&payload, parameters[i].type, &seed);
        }
        struct prototype prototype = {&nothing, parameters, .parameter_count = PARAMETERS};
        size_t size = payload.size - (round % 8 ? 0 : seed % payload.size);
        struct captured captured = {&prototype, alloc_copy(payload.bytes, size), size};

        struct quick_plan arguments, result;
        quick_plans_make(&prototype, &arguments, &result);
        if (quick_render(&arguments, &captured, &limits, &quick)) {
            struct value_list values = values_at_entry(&prototype, captured.bytes, size, &arena);
            assert_int_equal(values.count, arguments.count);
            for (size_t i = 0; i < values.count; i++) {
                buffer_add_text(&slow, i ? ", " : "");
                render_value(&values.items[i], &limits, &slow);
            }
            taken++;
        }
        assert_string_equal(buffer_text(&quick), buffer_text(&slow));
        free((void *)captured.bytes);
        arena_reset(&arena);
    }
    assert_true(taken > 50000);
    buffer_free(&payload);
    buffer_free(&quick);
    buffer_free(&slow);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_short_cut_writes_what_the_long_way_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
