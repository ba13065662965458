#include "call.h"
#include "unit.h"

#include <arpa/inet.h>
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <sys/un.h>

#define SHOWS(expected, parameters, ...)                                                           \
    assert_string_equal(CALL_ENTER(*state, "void f(" parameters ");", __VA_ARGS__), expected)

struct link {
    int number;
    struct link *next;
};

static const char list_prototype[] =
    "typedef link = struct;\ntypedef link = struct(int, link*);\nvoid f(link*);";

static uint64_t bits_of(double real)
{
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits;
}

TEST(integers_ignore_the_rest_of_their_register)
{
    SHOWS("-41, 3000000000, -7, 65000, -6000000000, 18000000000000000000",
          "int, uint, short, ushort, long, ulong", 0x1234ffffffd7, 0xffffffffb2d05e00, 0x55fff9,
          0x55fde8, -6000000000, 18000000000000000000U);
    SHOWS("-9223372036854775808, -1, 255", "llong, schar, uchar", INT64_MIN, 255, -1);
}

TEST(characters)
{
    SHOWS("'k', '\\n', '\\0', '\\\\', '\\351', '\\'', '\"'",
          "char, char, char, char, char, char, char", 'k', '\n', 0, '\\', -23, '\'', '"');
}

TEST(reals)
{
    SHOWS("2.500000, inf, nan, -0.000000, 0x1.8p-1", "double, double, double, double, hex(double)",
          bits_of(2.5), bits_of(INFINITY), bits_of(NAN), bits_of(-0.0), bits_of(0.75));
    SHOWS("-1.7976931348623157e+308, 1e-09, 0.0001234567, 0.000125, 1e+18",
          "double, double, double, double, double", 0xffefffffffffffff, bits_of(1e-9),
          bits_of(0.0001234567), bits_of(0.000125), bits_of(1e18));
    uint16_t largest_integer[8] = {0xffff, 0xffff, 0xffff, 0xffff, 0x403e};
    SHOWS("18446744073709551615.000000", "ldouble*", AT(largest_integer));
}

TEST(radix_lenses)
{
    SHOWS("0, 0x2a, 0xfffffffe, 00, 0755, 0, 0b1010, false, true",
          "hex(int), hex(int), hex(int), oct(int), oct(int), bin(int), bin(int), bool(int), "
          "bool(int)",
          0, 42, -2, 0, 0755, 0, 10, 0, 6);
    int pair[] = {1, 2};
    SHOWS("[ 0x1, 0x2 ], { 01, 02 }, [ 0x61, 0x62 ]",
          "hex(array(int,2)*), oct(struct(int,int)*), hex(array(char,2)*)", AT(pair), AT(pair),
          AT("ab"));
}

TEST(bit_vectors)
{
    uint8_t bytes[16] = {1, [8] = 0x81, 1};
    SHOWS("<>, <1-3,6>, ~<3>, ~<>, <0,64,71-72>, <0,64,71-72>, <63>",
          "bitvec(uint), bitvec(uint), bitvec(uint), bitvec(short), bitvec(array(long,2)*), "
          "bitvec(struct(long,long))*, bitvec(double)",
          0, 0x4e, ~8U, -1, AT(bytes), AT(bytes), bits_of(-0.0));
}

TEST(enums_and_flags)
{
    SHOWS("A, C, 3, BACK", "enum(A,Z=0), enum(A,B=7,C), enum(A), enum[short](BACK=-4)", 0, 8, 3,
          -4);
    const char *prototype = "void f(flags(RD=0/3, WR=1/3, CREAT=0100, SYNC=0x3000, DSYNC=0x1000));";
    assert_string_equal(CALL_ENTER(*state, prototype, 0), "RD");
    assert_string_equal(CALL_ENTER(*state, prototype, 0x3041), "WR|CREAT|SYNC");
    assert_string_equal(CALL_ENTER(*state, prototype, 0x80001003), "DSYNC|0x80000003");
    SHOWS("NONE, A, 0, 0x2", "flags(NONE=0,A=1), flags(NONE=0,A=1), flags(A=1), flags(NONE=0)", 0,
          1, 0, 2);
}

TEST(pointers)
{
    int two = 2, *first = &two, *none = NULL, *bad = (int *)0x20;
    SHOWS("nil, 0xbeef, nil, 2, 'm', nil, nil", "addr, void*, int*, int**, char*, string, int**", 0,
          0xbeef, 0, AT(&first), AT("mast"), 0, AT(&none));
    SHOWS("0x10, 0x10, 0x10, 0x10, 0x20, 0xffffffffffffffff",
          "int*, string, struct(int)*, array(int,zero)*, int**, string", 16, 16, 16, 16, AT(&bad),
          -1);
}

TEST(strings)
{
    SHOWS("\"\\a\\b\\t\\n\\v\\f\\r\\\\\\\"'\\033\\177\\303\\245\", \"\", \"a \\\"long\\\" one\"",
          "string, string, string", AT("\a\b\t\n\v\f\r\\\"'\033\177\xc3\xa5"), AT(""),
          AT("a \"long\" one"));
    SHOWS("\"harb\", \"harbo\", 5, \"a\\0b\", \"ha\"",
          "string[4], string[arg3], int, string(array(char,3)*), string[9]", AT("harbour"),
          AT("harbour"), 5, AT("a\0b"), AT("ha"));
}

TEST(every_byte_is_escaped_at_every_position)
{
    for (int byte = 0; byte < 256; byte++) {
        for (int at = 0; at < 19; at++) {
            char text[] = "abcdefghijklmnopqrs";
            text[at] = (char)byte;
            const char *shown = CALL_ENTER(*state, "void f(bytes[19])", AT(text));
            bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
            assert_int_equal(shown[1 + at], is_plain ? byte : '\\');
            assert_int_equal(strlen(shown) == 21, is_plain);
        }
    }
}

TEST(dots_only_beyond_the_limit)
{
    struct call *call = *state;
    call->limits.string = 3;
    SHOWS("\"abc\", \"abc\"..., \"abc\", \"abc\"..., \"abc\"...",
          "string, string, string[3], string[4], bytes[4]", AT("abc"), AT("abcd"), AT("abcd"),
          AT("abcd"), AT("abc"));
    call->limits.string = 0;
    SHOWS("\"\", \"\"...", "string, string", AT(""), AT("a"));
}

TEST(values_at_the_end_of_memory)
{
    SHOWS("\"end\"", "string", AT(copy_before_hole("end", 4)));
    SHOWS("\"end\"...", "string", AT(copy_before_hole("end", 3)));
    SHOWS("\"end\"", "string[3]", AT(copy_before_hole("end", 3)));
    SHOWS("\"end\"...", "bytes[9]", AT(copy_before_hole("end", 3)));
    uintptr_t pair = AT(copy_before_hole((int[]){1, 2}, 8));
    SHOWS("[ 1, 2... ], [ 1, 2... ], { 1, 2, ? }",
          "array(int,3)*, array(int,zero)*, struct(int,int,int)*", pair, pair, pair);
}

TEST(wide_strings_follow_the_locale)
{
    const char *prototype = "void f(string(array(uint,zero)*), string(uint), string(ushort*));";
    const uint32_t text[] = {0xe6, 'b', '"', 033, 0x9b, 0x202e, 0xd800, 0xffffffff, 0};
    const uint16_t pairs[] = {0xd83d, 0xde00, 0xd83d, 'x', 0};
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    assert_string_equal(CALL_ENTER(*state, prototype, AT(text), 0xf8, AT(pairs)),
                        "\"\u00e6b\\\"\\033\\u009b\\u202e\\ud800\\Uffffffff\", '\u00f8', "
                        "\"\U0001f600\\ud83dx\"");
    assert_non_null(setlocale(LC_CTYPE, "C"));
    SHOWS("'\\u00f8'", "string(uint)", 0xf8);
}

TEST(arrays)
{
    int primes[] = {2, 3, 5, 7, 11, 13, 0};
    SHOWS("[ 2, 3 ], 2, [ 2, 3, 5, 7... ], [ 11, 13 ], [ 5, 7, 11, 13 ], [ 2 ], []",
          "array(int,arg2)*, int, array(int,6)*, array(int,zero)*, array(int,zero), "
          "array(int,zero(1))*, array(int,zero)*",
          AT(primes), 2, AT(primes), AT(primes + 4), AT(primes + 2), AT(primes), AT(primes + 6));
    SHOWS("[], \"abc\", -1", "array(int,arg3)*, string[arg3], int", AT(primes), AT("abc"), -1);
    const char *words[] = {"ls", "-l", NULL};
    SHOWS("[ \"ls\", \"-l\" ]", "array(string,zero)*", AT(words));
}

TEST(structs)
{
    struct {
        int count;
        const char *text;
        short numbers[3];
        char name[4];
    } counted = {3, "anchor", {4, 5, 6}, "ab"};
    SHOWS("{ 3, \"anc\", [ 4, 5, 6 ], \"ab\\0\\0\" }, { \"anc\" }, {}",
          "struct(int, string[elt1], array(short,3), string(array(char,4)))*, hide(int), "
          "struct(hide(int), string[elt1])*, struct()*",
          AT(&counted), 9, AT(&counted), AT(&counted));
    int six[] = {1, 2, 3, 4, 5, 6};
    SHOWS("{ 1, 2, 3, 4, 5, 6 }, { 1, [ 2 ] }",
          "struct(int,int,int,int,int,int)*, struct(int, array(int,elt1))*", AT(six), AT(six));
    SHOWS("{ 1000, ? }", "struct(int, array(int,elt1))", 1000);
}

TEST(recursion)
{
    struct link chain[6], loop = {7, &loop}, ping = {8, NULL}, pong = {9, &ping};
    for (int i = 0; i < 6; i++)
        chain[i] = (struct link){i + 1, i < 5 ? &chain[i + 1] : NULL};
    ping.next = &pong;
    assert_string_equal(CALL_ENTER(*state, list_prototype, AT(&chain[2])),
                        "{ 3, { 4, { 5, { 6, nil } } } }");
    assert_string_equal(CALL_ENTER(*state, list_prototype, AT(chain)),
                        "{ 1, { 2, { 3, { 4, ... } } } }");
    assert_string_equal(CALL_ENTER(*state, list_prototype, AT(&loop)), "{ 7, recurse }");
    assert_string_equal(CALL_ENTER(*state, list_prototype, AT(&ping)), "{ 8, { 9, recurse^ } }");

    struct call *call = *state;
    call->shown.array = 2;
    assert_string_equal(CALL_ENTER(call, list_prototype, AT(chain)), "{ 1, { 2, ... } }");
}

TEST(lower_limits_apply_when_shown)
{
    struct call *call = *state;
    call->shown = (struct render_limits){.string = 2, .array = 1};
    SHOWS("\"ab\"..., \"ab\", [ 1... ]", "string, string, array(int,2)*", AT("abc"), AT("ab"),
          AT(((int[]){1, 2})));
}

TEST(outputs_are_read_at_return)
{
    char buffer[8] = "";
    size_t size = 99;
    assert_string_equal(CALL_ENTER(*state, "int f(int, +string[retval], ulong);", 3, AT(buffer), 8),
                        "3");
    memcpy(buffer, "pelican", 8);
    assert_string_equal(call_return(*state, 4), "\"peli\", 8 = 4");

    CALL_ENTER(*state, "string[arg1] f(int, +bytes[arg1], bytes[arg4], size_t*);", 2, AT(buffer),
               AT(buffer), AT(&size));
    size = 3;
    assert_string_equal(call_return(*state, AT("result")), "\"pe\", \"pel\", 3 = \"re\"");
    assert_string_equal(CALL_ENTER(*state, "int f(string[retval]);", AT(buffer)), "?");
    SHOWS("?, nil", "bytes[arg2], size_t*", AT(buffer), 0);
    assert_string_equal(call_return(*state, 0), "= <void>");
}

TEST(a_failed_call_shows_no_output)
{
    struct call *call = *state;
    call->error_number = EBADF;
    char *buffer = copy_before_hole("old", 4), *expected = alloc_format("%p, 4 = -1 EBADF", buffer);
    CALL_ENTER(call, "errno(int) f(+string, int);", AT(buffer), 4);
    assert_string_equal(call_return(call, UINT32_MAX), expected);
    assert_string_equal(call_return(call, -2), "\"old\", 4 = -2");
    free(expected);
}

TEST(failure_tests)
{
    static const struct {
        const char *prototype;
        int64_t result;
        const char *shown;
    } cases[] = {
        {"errno(addr) f()", 0, "= nil ENOENT"},
        {"errno(addr) f()", -1, "= 0xffffffffffffffff"},
        {"errno[-1](addr) f()", -1, "= 0xffffffffffffffff ENOENT"},
        {"errno(uint) f()", UINT32_MAX, "= 4294967295 ENOENT"},
        {"errno(long) f()", UINT32_MAX, "= 4294967295"},
        {"errcode(int) f()", EBUSY, "= 16 EBUSY"},
        {"errcode(int) f()", 1L << 32, "= 0"},
        {"errcode[<0](int) f()", -EBUSY, "= -16 EBUSY"},
        {"errcode[<0](int) f()", 0, "= 0"},
        {"fails[0](int) f()", 0, "= 0 failed"},
        {"fails[<=0](int) f()", 0, "= 0 failed"},
        {"fails[<=0](int) f()", 1, "= 1"},
    };
    struct call *call = *state;
    call->error_number = ENOENT;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CALL_ENTER(call, cases[i].prototype, 0);
        assert_string_equal(call_return(call, cases[i].result), cases[i].shown);
    }

    call_compile(call, "uint f()");
    struct prototype system_call = *call->prototype;
    system_call.failure = FAILS_KERNEL;
    system_call.cause = CAUSE_RESULT;
    call_use(call, &system_call);
    assert_string_equal(call_return(call, UINT32_MAX), "= 4294967295");
    assert_string_equal(call_return(call, -4096), "= 4294963200");
    assert_string_equal(call_return(call, -512), "= -512 ERESTARTSYS");
}

TEST(conditional_parameters)
{
    SHOWS("64, 0640, 7", "int, when(arg1 & 0100, mode_t), int", 0100, 0640, 7);
    SHOWS("1, 7", "int, when(arg1 & 0100, mode_t), int", 1, 0640, 7);
}

TEST(signals_and_errors)
{
    uint64_t some = 1 << 1 | 1 << 14, most = ~(uint64_t)(1 << 8), none = 0;
    SHOWS("SIGTERM, SIGRTMIN, SIGRTMIN+2, 0, -3, 65, [ SIGINT, SIGTERM ], ~[ SIGKILL ], []",
          "signal, signal, signal, signal, signal, signal, sigset*, sigset*, sigset*", 15, 34, 36,
          0, -3, 65, AT(&some), AT(&most), AT(&none));
    assert_string_equal(errno_description(ENOENT), "No such file or directory");
    assert_null(errno_name(0));
    assert_null(errno_name(9999));
}

TEST(times)
{
    long half[] = {1, 500000}, omit[] = {0, (1 << 30) - 2};
    SHOWS("2023-11-14T22:13:20Z, -1, 1.000500000s, 1.500000s, { 0, 1073741822 }",
          "time, time, timespec*, timeval*, timespec*", 1700000000, -1, AT(half), AT(half),
          AT(omit));
}

TEST(socket_addresses)
{
    struct sockaddr_in inet = {AF_INET, htons(80), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 inet6 = {AF_INET6, htons(443), 0, IN6ADDR_LOOPBACK_INIT, 2};
    struct sockaddr_un path = {AF_UNIX, "/run/a\0junk"}, abstract = {AF_UNIX, "\0a\0b"};
    SHOWS("{ AF_INET, 127.0.0.1:80 }, { AF_INET6, [::1%2]:443 }, { AF_INET, \"\\0P\" }",
          "sockaddr, sockaddr[28], sockaddr[4]", AT(copy_before_hole(&inet, sizeof inet)),
          AT(&inet6), AT(&inet));
    SHOWS("{ AF_UNIX, \"/run/a\" }, { AF_UNIX, @\"a\\0b\" }, { AF_UNIX, @\"a\" }, { AF_UNIX }, {}, "
          "0x10",
          "sockaddr[110], sockaddr[6], sockaddr, sockaddr[2], sockaddr[0], sockaddr", AT(&path),
          AT(&abstract), AT(&abstract), AT(&path), AT(&path), 16);
}

TEST(types_that_only_debug_information_gives)
{
    static const struct type guess = {TYPE_INTEGER, LENS_GUESS, 8, 8, .is_signed = true};
    static const struct type integer = {TYPE_INTEGER, LENS_PLAIN, 4, 4, .is_signed = true};
    static const struct field fields[] = {{&integer, .bit_size = 3},
                                          {&integer, .bit_offset = 3, .bit_size = 9},
                                          {&integer, .offset = 4}};
    static const struct type bits = {TYPE_STRUCT, LENS_PLAIN,       4,
                                     4,           .fields = fields, .field_count = 3};
    static const struct parameter parameters[] = {
        {.type = &guess}, {.type = &guess}, {.type = &guess}, {.type = &guess}, {.type = &bits}};
    struct call *call = *state;
    struct prototype prototype = {&guess, parameters, 5, .model = call->model};
    call_use(call, &prototype);
    call->registers = WORDS(10000, 10001, -10000, -10001, 200 << 3 | 7);
    assert_string_equal(call_capture(call, CAPTURE_ENTRY),
                        "10000, 0x2711, -10000, 0xffffffffffffd8ef, { -1, 200, ? }");
}

TEST(names_of_constants_are_escaped)
{
    struct constant constant = {"A\033[2J", 1, 1};
    struct type type = {TYPE_INTEGER, .size = 4, .constants = &constant, .constant_count = 1};
    struct call *call = *state;
    for (enum lens lens = LENS_ENUM; lens <= LENS_FLAGS; lens++)
        render_value(&(struct value){VALUE_INTEGER, lens, .type = &type, .integer = 1},
                     &call->shown, &call->text);
    assert_string_equal(buffer_text(&call->text), "A\\033[2JA\\033[2J");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CALL_TEST(integers_ignore_the_rest_of_their_register),
        CALL_TEST(characters),
        CALL_TEST(reals),
        CALL_TEST(radix_lenses),
        CALL_TEST(bit_vectors),
        CALL_TEST(enums_and_flags),
        CALL_TEST(names_of_constants_are_escaped),
        CALL_TEST(pointers),
        CALL_TEST(strings),
        CALL_TEST(every_byte_is_escaped_at_every_position),
        CALL_TEST(dots_only_beyond_the_limit),
        CALL_TEST(values_at_the_end_of_memory),
        CALL_TEST(wide_strings_follow_the_locale),
        CALL_TEST(arrays),
        CALL_TEST(structs),
        CALL_TEST(recursion),
        CALL_TEST(lower_limits_apply_when_shown),
        CALL_TEST(outputs_are_read_at_return),
        CALL_TEST(a_failed_call_shows_no_output),
        CALL_TEST(failure_tests),
        CALL_TEST(conditional_parameters),
        CALL_TEST(signals_and_errors),
        CALL_TEST(times),
        CALL_TEST(socket_addresses),
        CALL_TEST(types_that_only_debug_information_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
