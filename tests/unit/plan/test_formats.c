#include "call.h"
#include "unit.h"

enum { WORDS_MAX = 6, VECTORS_MAX = 8, ARGUMENTS_MAX = 24 };

#define PRINTS(expected, format, ...)                                                              \
    assert_string_equal(                                                                           \
        arguments_of(CALL_ENTER(*state, "void f(format)", AT(format), __VA_ARGS__)), expected)

/* What follows the format itself. */
static const char *arguments_of(const char *text)
{
    text = strchr(text + 1, '"') + 1;
    return text + strspn(text, ".") + (strchr(text, ',') ? 2 : 0);
}

TEST(integer_conversions)
{
    PRINTS("-3, -3, 4000000000, 0xab, 0xab, 0100, 0b101, 'q'", "%d %i %u %x %X %o %b %c %% %m", -3,
           -3, 4000000000, 171, 171, 64, 5, 'q');
    PRINTS("'a', -1, 255, -6000000000, -1, -1, 6000000000, -1, 65535",
           "%hhd %hd %hhu %ld %lld %jd %zu %td %w16u", 'a', 0xffff, -1, -6000000000, -1, -1,
           6000000000, -1, -1);
    PRINTS("0xabc, nil, 0x10", "%p %p %n", 0xabc, 0, 16);
}

TEST(widths_and_precisions)
{
    PRINTS("1, 2, 6, 3, 3, \"rud\", \"ke\", -1, \"all\", \"\"",
           "%-+ #08d %'10.3d %*d %.*s %.2s %.*s %.s", 1, 2, 6, 3, 3, AT("rudder"), AT("keel"), -1,
           AT("all"), AT("none"));
    PRINTS("\"end\"", "%.3s", AT(copy_before_hole("end", 3)));
    PRINTS("\"wide\", \"wi\", 'w', nil, 0x10", "%ls %.2S %lc %s %s", AT(L"wide"), AT(L"wide"), 'w',
           0, 16);
}

TEST(numbered_arguments)
{
    PRINTS("7, \"x\"", "%2$s %1$d %2$s", 7, AT("x"));
    PRINTS("\"ab\", 9, 2", "%1$*2$.*3$s", AT("abcd"), 9, 2);
    PRINTS("1, \"x\"", "%2$s", 1, AT("x"));
    PRINTS("1, ...", "%1$d %99999999999$s", 1);
}

TEST(odd_formats)
{
    PRINTS("", "%", 0);
    PRINTS("1", "%y %d %l", 1);
    PRINTS("1, ...", copy_before_hole("%d %", 4), 1);
    assert_string_equal(CALL_ENTER(*state, "void f(format, int)", 0, 1), "nil, 1");
    assert_string_equal(CALL_ENTER(*state, "void f(format)", 16), "0x10");
}

TEST(conversions_beyond_the_string_limit)
{
    struct call *call = *state;
    call->limits.string = 4;
    assert_string_equal(CALL_ENTER(call, "void f(format)", AT("a long way %d %s"), 1, AT("there")),
                        "\"a lo\"..., 1, \"ther\"...");
}

TEST(a_format_after_an_output)
{
    char buffer[8] = "";
    CALL_ENTER(*state, "int f(+string, ulong, format)", AT(buffer), 8, AT("%d%s"), 1, AT("x"));
    memcpy(buffer, "1x", 3);
    assert_string_equal(call_return(*state, 2), "\"1x\", 8, \"%d%s\", 1, \"x\" = 2");
}

/* Passes arguments the way that most 64-bit conventions do. */
struct passing {
    struct capture_registers registers;
    uint64_t stack[ARGUMENTS_MAX];
    size_t words, vectors, slots;
    struct buffer expected;
};

static void pass(struct passing *passing, uint64_t bits, bool is_real)
{
    if (is_real && passing->vectors < VECTORS_MAX)
        memcpy(passing->registers.vectors[passing->vectors++], &bits, sizeof bits);
    else if (!is_real && passing->words < WORDS_MAX)
        passing->registers.words[passing->words++] = bits;
    else
        passing->stack[passing->slots++] = bits;
}

/* Returns the conversion for it. */
static const char *pass_random(struct passing *passing, uint64_t *seed)
{
    struct buffer *expected = &passing->expected;
    uint64_t bits = random_below(seed, 0);
    double real = (int32_t)bits / 64.0;
    buffer_add_text(expected, expected->size ? ", " : "");
    switch (random_below(seed, 6)) {
    case 0:
        pass(passing, bits, false);
        buffer_add_format(expected, "%d", (int)bits);
        return "d";
    case 1:
        pass(passing, bits, false);
        buffer_add_format(expected, "%#llx", (unsigned long long)bits);
        return "llX";
    case 2:
        pass(passing, bits, false);
        buffer_add_format(expected, "%hu", (unsigned short)bits);
        return ".5hu";
    case 3:
        pass(passing, AT("harbour"), false);
        buffer_add_text(expected, "\"harb\"");
        return ".4s";
    default:
        memcpy(&bits, &real, sizeof bits);
        pass(passing, bits, true);
        buffer_add_format(expected, "%f", real);
        return (const char *[]){"f", "lf", ".2E", "g", "A"}[random_below(seed, 5)];
    }
}

TEST(random_formats_show_what_was_passed)
{
    static const char *const fillers[] = {"", "%%", " text ", "%m", "%%d", "100$"};
    static const char *const flags[] = {"", "-", "08", "+ 12", "#", "'"};
    struct call *call = *state;
    static struct convention convention;
    convention = convention_words;
    convention.variadic = (struct variadic_rules){WORDS_MAX, VECTORS_MAX, .uses_stack = true};
    call->convention = &convention;

    for (uint64_t round = 0, seed = 1; round < 2000; round++) {
        struct passing passing = {.words = 1};
        const char *conversions[ARGUMENTS_MAX];
        size_t count = random_below(&seed, ARGUMENTS_MAX + 1), first = random_below(&seed, 100);
        for (size_t i = 0; i < count; i++)
            conversions[i] = pass_random(&passing, &seed);

        struct buffer format = {0};
        bool is_numbered = round % 2;
        for (size_t i = 0; i < count; i++) {
            size_t index = is_numbered ? (first + count - i) % count : i;
            buffer_add_format(&format, "%s%%", fillers[random_below(&seed, COUNT_OF(fillers))]);
            if (is_numbered)
                buffer_add_format(&format, "%zu$", index + 1);
            buffer_add_text(&format, flags[random_below(&seed, COUNT_OF(flags))]);
            buffer_add_text(&format, conversions[index]);
        }
        passing.registers.words[0] = AT(buffer_text(&format));
        passing.registers.stack = AT(passing.stack);
        assert_string_equal(arguments_of(call_enter(call, "void f(format)", passing.registers)),
                            buffer_text(&passing.expected));
        buffer_free(&format);
        buffer_free(&passing.expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CALL_TEST(integer_conversions),
        CALL_TEST(widths_and_precisions),
        CALL_TEST(numbered_arguments),
        CALL_TEST(odd_formats),
        CALL_TEST(conversions_beyond_the_string_limit),
        CALL_TEST(a_format_after_an_output),
        CALL_TEST(random_formats_show_what_was_passed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
