#include "unit.h"

#include "proto/items.h"
#include "proto/parse.h"
#include "proto/text.h"
#include "support.h"

struct example {
    const char *text, *expected;
};

/* The last prototype's description, or the first error without the name of the source. */
static void check_for(const struct abi_model *model, const struct example *examples, size_t count)
{
    struct buffer out = {0};
    struct arena arena = {0};
    size_t wrong = 0;
    for (const struct example *example = examples; example < examples + count; example++) {
        const struct prototype *prototype;
        struct error *error = prototype_parse(example->text, model, &arena, &prototype);
        const char *got = error ? error_message(error) : describe(prototype, &out);
        if (error ? !strstr(got, example->expected) : strcmp(got, example->expected) != 0) {
            print_error("%.200s\n  gave %s\n  not  %s\n", example->text, got, example->expected);
            wrong++;
        }
        error_free(error);
    }
    arena_free(&arena);
    buffer_free(&out);
    assert_int_equal(wrong, 0);
}

static void check_one(const char *text, const char *expected)
{
    check_for(&model_64, &(struct example){text, expected}, 1);
}

TEST(classic_language)
{
    static const struct example examples[] = {
        {"void f(char, short, ushort, uint, ulong, llong, float, double,)",
         "void(char:i8, i16, u16, u32, u64, i64, f32, f64)"},
        {"function addr f(void); anything (at /* all", "*void()"},
        {"int f(string, string[4], string[retval])",
         "i32(string, *text:[char:i8,4z], *text:[char:i8,retvalz])"},
        {"int f(string2, itn, +string0, file)",
         "i32(*text:[char:i8,arg2z], i32, +*text:[char:i8,retvalz], +*void)"},
        {"void f(string(array(char, 3)*), string(uint*), string(uint), char*)",
         "void(*text:[char:i8,3], *text:[u32,z], char:u32, *char:i8)"},
        {"int f(array(int, zero(arg0)), hide(array(int, 2)))",
         "i32(*[i32,retvalz], hide:*hide:[i32,2])"},
        {"void f(octal, oct, hex(int)*, void, bool(long))",
         "void(oct:i32, oct:i32, *hex:i32, hide:i32, bool:i64)"},
        {"void f(enum[char] (A, B=-2, C, D=010,), enum())",
         "void(enum:i8 A=0 B=254 C=255 D=8, enum:i32)"},
        {"void f(struct(char, double, string[elt1], string(array(char, 3))), struct())",
         "void({0 char:i8,8 f64,16 *text:[char:i8,elt1z],24 text:[char:i8,3]}32, {}0)"},
        {"typedef n = struct;\ntypedef n = struct(int, hex(n)*);\nvoid f(n)",
         "void({0 i32,8 *hex:{0 i32,8 *hex:^}16}16)"},
        {"typedef n = struct\nvoid f(n*)", "void(*void)"},
        {"void f(enum(A=1 B, C D=9))", "void(enum:i32 A=1 B=2 C=3 D=9)"},
        {"typedef function = short;\nfunction hex(function) f(function)", "hex:i16(i16)"},
        {"typedef function = short;\nfunction function f()", "i16()"},
        {"typedef function = short;\nfunction *f()", "*i16()"},
        {"typedef function = short;\nfunction signal(int)", "i16(i32)"},
        {"void f(format(string(array(uint, zero)*)))", "void(*text:[u32,z]...)"},
        {"void f(format(int))", "1:8: error: format() takes a string"},
        {"typedef stringy = uint;\nstringy f(format)", "u32(string...)"},
    };
    check_for(&model_64, examples, COUNT_OF(examples));
}

TEST(added_language)
{
    static const struct example examples[] = {
        {"size_t f(uchar a, int8, uint64_t, mode_t, ldouble, complex(float))",
         "u64(u8, i8, u64, oct:u32, f80, complex{0 f32,4 f32}8)"},
        {"errno(int) f(flags(R=0/3, C=0100) flags, when(arg1 & 0100|2, mode_t))",
         "i32(flags:u32 R=0/3 C=64, arg1&66?oct:u32) errno[-1]"},
        {"errno(string) f()", "string() errno[0]"},
        {"errcode(int) f()", "i32() errcode[!=0]"},
        {"fails[ <= 0 ](int) f(+bytes[arg2], size_t*)", "i32(+*text:[char:i8,arg2], +*u64)[<=0]"},
        {"time time(signal signal, sigset*, timeval*, sockaddr[arg1])",
         "time:i64(signal:i32, *sigset:[u8,8], *timeval:{0 i64,8 i64}16, *sockaddr:[u8,arg1])"},
        {"int a:b.c$(int, ; first\n  // own line\n  long /* x\n */ )", "i32(i32, i64)"},
        {"alias g = f;\nlong f(int)\nint h()", "i64(i32)"},
    };
    check_for(&model_64, examples, COUNT_OF(examples));
}

TEST(new_words_are_not_reserved)
{
    static const struct example examples[] = {
        {"typedef size_t = short;\nsize_t f(size_t)", "i16(i16)"},
        {"typedef flags = hex(int);\ntypedef errno = long;\nerrno f(flags)", "i64(hex:i32)"},
        {"typedef alias = int;\ntypedef const = long;\nalias when(const)", "i32(i64)"},
        {"typedef unsigned = uint;\ntypedef bool = short;\nunsigned hide(bool, bool(int))",
         "u32(i16, bool:i32)"},
        {"typedef open_flags = char;\ndouble complex(open_flags)", "f64(char:i8)"},
        {"void __fortify_fail(string)\nint noexcept_call(long)", "i32(i64)"},
        {"typedef llong = int;\nllong signal(llong)", "i32(i32)"},
    };
    check_for(&model_64, examples, COUNT_OF(examples));
}

TEST(layout_follows_the_abi)
{
    static const struct example examples[] = {
        {"long f(struct(char, llong, ldouble, addr), timespec*, timespec64*, off_t, long long)",
         "i32({0 char:i8,4 i64,12 f80,24 *void}28, *timespec:{0 i32,4 i32}8, "
         "*timespec:{0 i64,8 i64}16, i32, i64)"},
    };
    check_for(&model_32, examples, COUNT_OF(examples));
}

TEST(c_declarations)
{
    static const struct example examples[] = {
        {"int ask(const char *text, int ms); // comment", "i32(string, i32)"},
        {"long unsigned int f(unsigned, signed char c, short int, long double, char const *)",
         "u64(u32, i8, i16, f80, string)"},
        {"extern int fprintf (FILE *__restrict __stream,\n\t\t    const char *__restrict __format, "
         "...)\n     __THROW __nonnull ((1));",
         "i32(*void, string...)"},
        {"int sscanf(const char *, const char *format, ...);", "i32(string, string)"},
        {"int execl(const char *path, const char *arg, ...);", "i32(string, string)"},
        {"int open(const char *, int, ...) __attribute__((nonnull(1)));", "i32(string, i32)"},
        {"void f(int (*less)(const void *, const void *), bool (*)(int), int g(int))",
         "void(*void, *void, *void)"},
        {"void (*signal(int, void (*)(int)))(int);", "*void(i32, *void)"},
        {"int f(int pair[2], const char *argv[], const char s[static N], char *buffer)",
         "i32(*[i32,2], *string, string, *char:i8)"},
        {"__off_t f(struct tree *, const struct timespec *__attr, enum side, BIO const *, va_list)",
         "i64(*void, *timespec:{0 i64,8 i64}16, i32, *void, *void)"},
        {"SQLITE_API const char *sqlite3_errmsg(sqlite3*);", "string(*void)"},
        {"int STDCALL mysql_query(MYSQL *mysql, const char *q);", "i32(*void, string)"},
        {"ZEXTERN int ZEXPORT gzputs OF((void *file, const char *s));", "i32(*void, string)"},
        {"extern int __REDIRECT_NTH (f, (__CONST_SOCKADDR_ARG __a), f64) __asm (\"f\");",
         "i32(*sockaddr:[u8,128])"},
        {"# if defined A \\\n || B\n# C:\\\nMYSQL * STDCALL\nf(void);", "*void()"},
        {"LUA_API int (lua_gettop) (lua_State *L);", "i32(*void)"},
        {"static inline double _Complex\nf(const wchar_t *)",
         "complex{0 f64,8 f64}16(*text:[char:i32,z])"},
        {"#define A \\\n  b\nextern \"C\" {\ntypedef struct node node_t;\n"
         "struct node\n{\n int a, b[2];\n node_t *next;\n};\n"
         "typedef enum { A = 1 << 2, B = A | 1 } side, *side_p;\n"
         "typedef int (*done)(int);\nvoid f(node_t *, side_p, done);\n}",
         "void(*{0 i32,4 [i32,2],16 *^}24, *enum:i32 A=4 B=5, *void)"},
        {"typedef union { char c; double d; } u;\nu f(void);", "{0 char:i8,0 f64}8()"},
    };
    check_for(&model_64, examples, COUNT_OF(examples));
}

TEST(errors_name_line_column_and_cause)
{
    static const struct example examples[] = {
        {"\nlong f(int, lnog);", "text:2:13: error: unknown type 'lnog'"},
        {"/* \u00e6 */ BOOL f(int);", "1:9: error: unknown type 'BOOL'"},
        {"int f(int,\nint g(int);", "1:6: error: this '(' is never closed"},
        {"int f(int int);", "1:7: error: these words make no type"},
        {"int f(addr int);", "1:12: error: expected ',' before 'int'"},
        {"int f(char *string, addr string);", "1:26: error: expected ',' before 'string'"},
        {"f(int);", "1:1: error: unknown type 'f'"},
        {"int (int);", "error: expected a result type and then"},
        {"int f(string[arg3], int);", "1:14: error: a length names an argument that does not"},
        {"int f(bytes[arg2*arg3], int);", "a length names an argument that does not"},
        {"int f(bytes[arg2*4], int);", "1:18: error: expected argN, from 1, to multiply"},
        {"int f(string[elt1]);", "a length names a field that does not exist"},
        {"void f(+string0);", "the result is no integer"},
        {"int f(struct(void));", "1:14: error: a field cannot be void"},
        {"int f(struct(array(int, zero), int));", "no field can follow"},
        {"int f(struct stat s);", "passed by value, so define it first"},
        {"typedef n = struct;\ntypedef n = struct(n);", "2:20: error: this struct is not defined"},
        {"typedef n = int;\ntypedef n = long;", "2:9: error: 'n' is already defined"},
        {"int f(enum(A=08));", "1:14: error: '08' is not an octal integer"},
        {"int f(enum(A=18446744073709551616));", "at most 64 bits"},
        {"int f(flags(A));", "a flag needs a value"},
        {"int f(array(int, 99999999));", "larger than 16 MiB"},
        {"errno(void) f();", "only an integer or a pointer"},
        {"errno[1](int) f();", "1:7: error: expected one of the tests"},
        {"int f(addr, when(arg1 & 1, int));", "when() must name an integer"},
        {"int f(int\u2019);", "1:10: error: expected ',' or ')', not the byte 0xe2"},
        {"alias a = b;", "1:11: error: this file has no prototype for 'b'"},
        {"/* open", "1:1: error: this comment is never closed"},
        {"struct s { int a : 3; };", "bit fields are not supported"},
        {"typedef n = struct;\nint f(n*);\ntypedef n = struct(string[arg2]);",
         "2:5: error: a length names an argument"},
    };
    check_for(&model_64, examples, COUNT_OF(examples));
}

static void check_repeated(const char *before, const char *repeated, size_t count,
                           const char *after, const char *expected)
{
    struct buffer text = {0};
    buffer_add_text(&text, before);
    while (count--)
        buffer_add_text(&text, repeated);
    buffer_add_text(&text, after);
    check_one(buffer_text(&text), expected);
    buffer_free(&text);
}

TEST(limits)
{
    check_repeated("int f(", "hex(", 100000, "", "nested more than 64 deep");
    check_repeated("int f(int", "*", 100000, ")", "nested more than 64 deep");
    check_repeated("int f(enum(A=", "-(", 100000, "", "nested more than 64 deep");
    check_repeated("int f(", "int,", 65, ")", "at most 64 parameters");
    check_repeated("int f(int", " ", 1000000, ")", "i32(i32)");
    check_repeated("", "int f(\n", 2000, "", "1:6: error: this '(' is never closed");

    struct buffer text = {0};
    buffer_add_text(&text, "typedef t0 = int;\n");
    for (int level = 1; level <= 30; level++)
        buffer_add_format(&text, "typedef t%d = struct(t%d*, t%d*);\n", level, level - 1,
                          level - 1);
    buffer_add_text(&text, "void f(t30);");
    check_one(buffer_text(&text), "more than 10000 types");
    buffer_free(&text);
}

/* Which of the functions a to e the file defines, and then the lines that have messages. */
static void check_file(const void *bytes, size_t size, const char *expected)
{
    struct arena arena = {0};
    struct buffer text = {0}, got = {0};
    struct messages messages = messages_new();
    struct scope scope = {.maker = {&model_64, &arena}};
    buffer_add(&text, bytes, size);
    assert_null(text_normalize(&text));
    items_parse(&scope, &(struct item_source){.name = "",
                                              .text = text.bytes,
                                              .size = text.size,
                                              .reporter = &messages.reporter});
    for (const char *name = "abcde"; *name; name++)
        if (scope_function(&scope, name, 1))
            buffer_add_char(&got, *name);
    for (const char *line = buffer_text(&messages.text); *line; line = strchr(line, '\n') + 1)
        buffer_add(&got, line, 1 + strcspn(line + 1, ":"));
    assert_string_equal(buffer_text(&got), expected);
    scope_clear(&scope);
    arena_free(&arena);
    buffer_free(&text);
    buffer_free(&got);
    buffer_free(&messages.text);
}

TEST(a_bad_item_spoils_only_itself)
{
    static const struct example examples[] = {
        {"int a(int\nint b(int)\nint c(int,\nint d(int);\nint e(int)", "bde:1:3"},
        {"int a(lnog,\n  int,\n  int);\nint b(int);", "b:1"},
        {"int\nhex(int) a(int)\nint b(int))\nint c(int) (\nint d(int)", "abcd:1"},
        {"int a(); /* one\nint b(); */\nint c(); ; see /usr/*\nint d(); /* */", "acd"},
        {"/* open\nint a();\nstruct s {\nint b();\nint c(enum(X);\nint d()", "abd:1:3:5"},
        {"int a(\"\nint b(lnog); ; (\nint c()", "c:1:2"},
    };
    for (size_t at = 0; at < COUNT_OF(examples); at++)
        check_file(examples[at].text, strlen(examples[at].text), examples[at].expected);
}

TEST(files_as_editors_save_them)
{
    static const char *const files[] = {
        "\ufeffint a()\r\n\r\n\tint\tb ( )\r\nbad\r\n",
        "int a()\r ; note\rint b()\rbad",
        "int a()\r\r\n# caf\xe9\r\r\n\ufeffint\u00a0b()\nbad\n\x1a",
    };
    for (size_t at = 0; at < COUNT_OF(files); at++)
        check_file(files[at], strlen(files[at]), "ab:4");

    uint16_t wide[] = u"\ufeffint a()\r\n// \U0001F600\r\nint b()\r\nbad";
    for (int order = 0; order < 2; order++) {
        check_file(wide, sizeof wide - 2, "ab:4");
        check_file(wide + 1, sizeof wide - 4, "ab:4");
        for (size_t at = 0; at < COUNT_OF(wide); at++)
            wide[at] = __builtin_bswap16(wide[at]);
    }
    check_file(U"\ufeffint a()", 8 * 4, "a");
    check_file("", 0, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(classic_language),
        cmocka_unit_test(added_language),
        cmocka_unit_test(new_words_are_not_reserved),
        cmocka_unit_test(layout_follows_the_abi),
        cmocka_unit_test(c_declarations),
        cmocka_unit_test(errors_name_line_column_and_cause),
        cmocka_unit_test(limits),
        cmocka_unit_test(a_bad_item_spoils_only_itself),
        cmocka_unit_test(files_as_editors_save_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
