#include "unit.h"

#include "proto/codec.h"
#include "proto/parse.h"
#include "support.h"

enum { SEEDS = 1500 };

/* Writes a random prototype twice: plainly, and with blanks and comments between its tokens. */
struct writer {
    uint64_t random;
    struct buffer plain, untidy;
};

static size_t pick(struct writer *writer, size_t count)
{
    writer->random = hash_mix(writer->random, 1);
    return writer->random % count;
}

static void write_type(struct writer *writer, unsigned depth);

/* Blanks separate the tokens of `pattern`, in which @ stands for a type. */
static void write_pattern(struct writer *writer, const char *pattern, unsigned depth)
{
    static const char *const gaps[] = {" ",    "\t",      " /* ( */ ", " // )\n",
                                       "\r\n", " ; x\n ", " #\n"};
    for (; *pattern; pattern++) {
        if (*pattern == '@') {
            write_type(writer, depth + 1);
        } else if (*pattern == ' ') {
            buffer_add_text(&writer->untidy, gaps[pick(writer, COUNT_OF(gaps))]);
        } else {
            buffer_add_char(&writer->plain, *pattern);
            buffer_add_char(&writer->untidy, *pattern);
        }
    }
}

static void write_type(struct writer *writer, unsigned depth)
{
    static const char *const leaves[] = {"char",
                                         "ushort",
                                         "long",
                                         "llong",
                                         "double",
                                         "ldouble",
                                         "addr",
                                         "string",
                                         "string [ arg1 ]",
                                         "node",
                                         "sigset",
                                         "timeval",
                                         "sockaddr",
                                         "complex ( float )",
                                         "enum ( A , B = - 1 )",
                                         "flags [ uchar ] ( A = 1 / 3 )"};
    static const char *const branches[] = {"@ *",
                                           "hex ( @ )",
                                           "hide ( @ )",
                                           "array ( @ , 3 )",
                                           "struct ( @ , @ )",
                                           "struct ( @ , @ , @ )",
                                           "array ( @ , zero ( retval ) ) *",
                                           "struct ( int , array ( @ , elt1 ) * )"};
    write_pattern(writer,
                  pick(writer, 6) < depth ? leaves[pick(writer, COUNT_OF(leaves))]
                                          : branches[pick(writer, COUNT_OF(branches))],
                  depth);
}

static struct writer write_prototype(uint64_t seed)
{
    static const char start[] = "typedef node = struct\ntypedef node = struct(int, node*)\n"
                                "errno(long) f(";
    struct writer writer = {.random = seed << 32};
    buffer_add_text(&writer.plain, start);
    buffer_add_text(&writer.untidy, start);
    write_pattern(&writer, " int , @ , when ( arg1 & 4 , @ ) , + @ , format )", 0);
    return writer;
}

static const struct prototype *parsed(const char *text, uint64_t seed, struct arena *arena)
{
    const struct prototype *prototype;
    struct error *error =
        prototype_parse(text, seed % 2 ? &model_32 : &model_64, arena, &prototype);
    if (error)
        fail_msg("%s in %s", error_message(error), text);
    return prototype;
}

/* The verdict on `bytes`: a description, or the error. */
static const char *decoded(const struct buffer *bytes, size_t size, struct buffer *out)
{
    struct arena arena = {0};
    const struct prototype *prototype;
    struct error *error = prototype_decode((uint8_t *)bytes->bytes, size, &arena, &prototype);
    out->size = 0;
    if (error)
        buffer_add_text(out, error_message(error));
    else
        describe(prototype, out);
    error_free(error);
    arena_free(&arena);
    return buffer_text(out);
}

TEST(spelling_and_encoding_change_nothing)
{
    struct buffer bytes = {0}, expected = {0}, got = {0};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct arena arena = {0};
        struct writer writer = write_prototype(seed);
        const struct prototype *prototype = parsed(buffer_text(&writer.plain), seed, &arena);
        describe(prototype, &expected);
        assert_string_equal(describe(parsed(buffer_text(&writer.untidy), seed, &arena), &got),
                            expected.bytes);
        bytes.size = 0;
        prototype_encode(prototype, &bytes);
        assert_string_equal(decoded(&bytes, bytes.size, &got), expected.bytes);
        assert_non_null(strstr(decoded(&bytes, pick(&writer, bytes.size), &got), "damaged"));
        for (int round = 0; round < 8; round++) {
            char *byte = &bytes.bytes[pick(&writer, bytes.size)], old = *byte;
            *byte = (char)pick(&writer, 20);
            assert_true(*decoded(&bytes, bytes.size, &got));
            *byte = old;
        }
        buffer_free(&writer.plain);
        buffer_free(&writer.untidy);
        arena_free(&arena);
    }
    buffer_free(&bytes);
    buffer_free(&expected);
    buffer_free(&got);
}

TEST(the_first_version_keeps_its_meaning)
{
    char saved[] = "\1i386\0\4\4\14\4\1"
                   "\1\1"
                   "\1\1\1"
                   "\1\0\4\4\1"
                   "\3\0\4\4\2"
                   "\5\0\10\4\0\2\0\0\0\1\4\0";
    struct buffer bytes = {.bytes = saved}, got = {0};
    assert_string_equal(decoded(&bytes, sizeof saved - 1, &got), "i32(+*{0 i32,4 *^}8) errno[-1]");
    saved[0] = 3;
    assert_non_null(strstr(decoded(&bytes, sizeof saved - 1, &got), "later release"));
    buffer_free(&got);
}

static void check_refused(const struct type *type, const char *reason)
{
    struct type nothing = {.kind = TYPE_VOID, .alignment = 1};
    struct prototype prototype = {.result = &nothing,
                                  .parameters = &(struct parameter){.type = type},
                                  .parameter_count = 1,
                                  .model = &model_64};
    struct buffer bytes = {0}, got = {0};
    prototype_encode(&prototype, &bytes);
    if (!strstr(decoded(&bytes, bytes.size, &got), reason))
        fail_msg("%s, not %s", got.bytes, reason);
    buffer_free(&bytes);
    buffer_free(&got);
}

TEST(broken_promises_are_refused)
{
    const struct type integer = {.kind = TYPE_INTEGER, .size = 4, .alignment = 4};
    struct type type = integer;
    type.size = 3;
    check_refused(&type, "impossible size");
    type = integer;
    type.lens = LENS_STRING;
    check_refused(&type, "cannot be shown");
    type.lens = LENS_ENUM;
    type.constants = &(struct constant){.name = "\033[2J"};
    type.constant_count = 1;
    check_refused(&type, "out of range");

    struct field field = {.type = &integer, .offset = 1};
    type = (struct type){
        .kind = TYPE_STRUCT, .size = 4, .alignment = 4, .fields = &field, .field_count = 1};
    check_refused(&type, "does not fit");
    field = (struct field){.type = &integer, .bit_offset = 30, .bit_size = 3};
    check_refused(&type, "does not fit");
    field = (struct field){.type = &type};
    check_refused(&type, "contains itself");

    type = (struct type){.kind = TYPE_POINTER, .size = 8, .alignment = 8, .target = &type};
    check_refused(&type, "nested more than");
    struct type array = {.kind = TYPE_ARRAY,
                         .alignment = 4,
                         .target = &integer,
                         .length = {.source = LENGTH_PARAMETER, .value = 1}};
    type.target = &array;
    check_refused(&type, "does not exist");
    check_refused(&array, "array in place");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spelling_and_encoding_change_nothing),
        cmocka_unit_test(the_first_version_keeps_its_meaning),
        cmocka_unit_test(broken_promises_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
