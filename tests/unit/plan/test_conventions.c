/* What a convention may ask for, beyond what x86 does. The one here passes values as AAPCS64. */
#include "call.h"
#include "unit.h"

enum { RESULT_ADDRESS = 8 };

static const struct abi_model model = {"quad", 8, 8, 16, 16, false};

/* 1.5 as binary128. */
static const uint8_t quad[16] = {[13] = 0x80, 0xff, 0x3f};

static struct value_place place_argument(const struct value_shape *shape,
                                         struct place_cursor *cursor)
{
    if (!shape->leaf_count || shape->leaves[0].kind != LEAF_REAL) {
        struct value_place place = place_in_register(BANK_WORDS, cursor->words++, 8);
        return shape->size > 16 ? place_holding_address(place) : place;
    }
    struct value_place place = {.kind = PLACE_REGISTERS, .piece_count = shape->leaf_count};
    for (size_t i = 0; i < shape->leaf_count; i++)
        place.pieces[i] = (struct place_piece){BANK_VECTORS, cursor->vectors++,
                                               shape->leaves[i].offset, shape->leaves[i].size};
    return place;
}

static struct value_place place_result(const struct value_shape *shape, struct place_cursor *cursor)
{
    (void)cursor;
    struct value_place place = place_argument(shape, &(struct place_cursor){0});
    if (place.holds_address) {
        place.pieces[0].index = RESULT_ADDRESS;
        place.at_entry = true;
    }
    return place;
}

static struct call *prepare(void **state, const char *prototype)
{
    static const struct convention convention = {place_result, place_argument,
                                                 .variadic = {8, 8, true, true}};
    struct call *call = *state;
    call->model = &model;
    call->convention = &convention;
    call_compile(call, prototype);
    return call;
}

TEST(a_struct_over_four_vector_registers)
{
    struct call *call = prepare(state, "void f(struct(float, array(float,3)), ldouble)");
    for (int i = 0; i < 4; i++)
        memcpy(call->registers.vectors[i], &(float){(float)i}, sizeof(float));
    memcpy(call->registers.vectors[4], quad, sizeof quad);
    assert_string_equal(call_capture(call, CAPTURE_ENTRY),
                        "{ 0.000000, [ 1.000000, 2.000000, 3.000000 ] }, 1.500000");
}

TEST(large_structs_by_address)
{
    struct call *call = prepare(state, "struct(long,long,long) f(struct(long,long,long))");
    long argument[] = {1, 2, 3}, result[3] = {0};
    call->registers = WORDS(AT(argument), [RESULT_ADDRESS] = AT(result));
    assert_string_equal(call_capture(call, CAPTURE_ENTRY), "{ 1, 2, 3 }");
    result[2] = 9;
    assert_string_equal(call_return(call, 0), "= { 0, 0, 9 }");
}

TEST(an_unnamed_long_double_in_a_vector_register)
{
    struct call *call = prepare(state, "void f(format)");
    call->registers = WORDS(AT("%Lf %d"), 4);
    memcpy(call->registers.vectors[0], quad, sizeof quad);
    assert_string_equal(call_capture(call, CAPTURE_ENTRY), "\"%Lf %d\", 1.500000, 4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CALL_TEST(a_struct_over_four_vector_registers),
        CALL_TEST(large_structs_by_address),
        CALL_TEST(an_unnamed_long_double_in_a_vector_register),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
