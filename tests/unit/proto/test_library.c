#include "unit.h"

#include "proto/library.h"
#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each test runs in an empty folder, which is also the root of the system's files. */
struct fixture {
    char folder[32];
    struct proto_library *library;
    struct messages messages;
    struct buffer description;
};

static int set_up(void **state)
{
    struct fixture *fixture = NEW(struct fixture);
    *fixture = (struct fixture){.folder = "/tmp/ltrace-proto-XXXXXX", .messages = messages_new()};
    *state = fixture;
    return !mkdtemp(fixture->folder) || chdir(fixture->folder) || setenv("HOME", "home", 1) ||
           unsetenv("XDG_CONFIG_HOME") || setenv("XDG_CONFIG_DIRS", "one::two", 1);
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int kind __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
    return remove(path);
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    int failed = nftw(fixture->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    proto_library_free(fixture->library);
    buffer_free(&fixture->messages.text);
    buffer_free(&fixture->description);
    free(fixture);
    return failed;
}

static void write_file(const char *path, const char *text)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        char *parent = alloc_substring(path, slash - path);
        mkdir(parent, 0700);
        free(parent);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static void open_library(struct fixture *fixture, const char **paths, size_t count)
{
    proto_library_free(fixture->library);
    fixture->messages.text.size = 0;
    fixture->library =
        proto_library_new_under(".", &model_64, &(string_list){.items = paths, .count = count},
                                &fixture->messages.reporter);
}

static struct proto_match find(struct fixture *fixture, const char *name)
{
    const char *near = "boat", *far[] = {"../given/boat", "libsail.so.1.4"};
    struct proto_query query = {name, &near, 1, far, .far_count = COUNT_OF(far)};
    return proto_library_function(fixture->library, &query);
}

static void check_described(struct fixture *fixture, struct proto_match match, const char *expected)
{
    assert_string_equal(describe(match.prototype, &fixture->description), expected);
}

static void check_said(struct fixture *fixture, const char *expected)
{
    if (!strstr(buffer_text(&fixture->messages.text), expected))
        fail_msg("no '%s' in: %s", expected, fixture->messages.text.bytes);
}

static void stronger_files_win(void **state)
{
    static const char *const strongest_first[] = {
        "first.conf",
        "second.conf",
        "given/boat.conf",
        "two/ltrace/libsail.so.1.4.conf",
        "given/libsail.so.1.conf",
        "home/.config/ltrace/libsail.so.1.conf",
        "home/.ltrace/libsail.so.1.conf",
        "one/ltrace/libsail.so.1.conf",
        "two/ltrace/libsail.so.1.conf",
        "given/libsail.so.conf",
        "home/.ltrace.conf",
        "./usr/share/ltrace/libsail.so.conf",
        "./etc/ltrace.conf",
    };
    const size_t count = COUNT_OF(strongest_first);
    const char *paths[] = {"first.conf", "given", "second.conf"};
    write_file("given/libsail.conf", "int hoist();");
    for (size_t at = 0; at < count; at++)
        write_file(strongest_first[at], "int hoist();\nlong hoist();\nint strlen();");
    for (size_t at = 0; at < count; at++) {
        open_library(*state, paths, COUNT_OF(paths));
        char *source = alloc_format("%s:1", strongest_first[at]);
        assert_string_equal(find(*state, "hoist").source, source);
        free(source);
        assert_int_equal(!strcmp(find(*state, "strlen").source, "built-in"), at >= count - 2);
        assert_int_equal(unlink(strongest_first[at]), 0);
    }
    open_library(*state, paths, COUNT_OF(paths));
    check_said(*state, "cannot read prototypes from first.conf: No such file");
    assert_false(find(*state, "hoist").known);
    check_described(*state, find(*state, "hoist"),
                    "guess:i64(guess:i64, guess:i64, guess:i64, guess:i64)");
}

static void old_system_files_are_read_in_silence(void **state)
{
    struct fixture *fixture = *state;
    write_file("etc/ltrace.conf", "bad\nint hoist(void, int);");
    write_file("usr/share/ltrace/boat.conf", "import \"gone\";\nbad");
    open_library(fixture, NULL, 0);
    check_described(fixture, find(fixture, "hoist"), "i32(hide:i32, i32)");
    assert_int_equal(fixture->messages.text.size, 0);
}

static void typedefs_reach_later_files(void **state)
{
    struct fixture *fixture = *state;
    write_file("a", "typedef one = short;\ntypedef two = char;");
    write_file("b", "typedef two = uchar;\none f(two);");
    write_file("home/.ltrace/boat.conf", "two g(one);");
    open_library(fixture, (const char *[]){"a", "b", "a", "b"}, 4);
    check_described(fixture, find(fixture, "f"), "i16(u8)");
    check_described(fixture, find(fixture, "g"), "u8(i16)");

    const struct type *type;
    assert_null(proto_library_type(fixture->library, "array(one, 3)", &type));
    assert_int_equal(type->size, 6);
    struct error *error = proto_library_type(fixture->library, "hex(three)", &type);
    assert_non_null(strstr(error_message(error), "column 5: unknown type 'three'"));
    error_free(error);
}

static void imports(void **state)
{
    struct fixture *fixture = *state;
    write_file("own/main.conf", "import \"rig\";\nimport \"beside\";\ndeep f(int);");
    write_file("own/beside.conf", "");
    write_file("given/rig.conf", "import \"hull\"\nlong f();");
    write_file("given/hull.conf", "import \"rig\";\ntypedef deep = short;\ndeep g();");
    open_library(fixture, (const char *[]){"own/main.conf", "given"}, 2);
    check_described(fixture, find(fixture, "f"), "i16(i32)");
    check_described(fixture, find(fixture, "g"), "i16()");
    check_said(fixture, "own/main.conf:2:8: error: there is no beside.conf");
    check_said(fixture, "given/hull.conf:1:8: error: importing given/rig.conf makes a cycle");
}

static void a_long_chain_of_double_imports_is_cut(void **state)
{
    for (int at = 0; at < 40; at++) {
        char *path = alloc_format("given/%d.conf", at);
        char *text = alloc_format("import \"%d\";\nimport \"%d\";\nint f%d();", at + 1, at + 1, at);
        write_file(path, text);
        free(path);
        free(text);
    }
    open_library(*state, (const char *[]){"given/0.conf", "given"}, 2);
    check_said(*state, "imports are nested more than 32 deep");
    assert_true(find(*state, "f32").known);
    assert_false(find(*state, "f33").known);
}

static void system_calls(void **state)
{
    struct fixture *fixture = *state;
    write_file("a", "short SYS_umask();\nint close();");
    write_file("given/syscalls.conf", "int umask();\nchar dup();");
    open_library(fixture, (const char *[]){"a", "given"}, 2);
    struct proto_library *library = fixture->library;
    check_described(fixture, proto_library_syscall(library, "umask"), "i16() errcode[kernel]");
    check_described(fixture, proto_library_syscall(library, "dup"), "char:i8() errcode[kernel]");
    assert_string_equal(proto_library_syscall(library, "close").source, "built-in");
    struct proto_match unknown = proto_library_syscall(library, "999");
    assert_false(unknown.known);
    assert_int_equal(unknown.prototype->failure, FAILS_KERNEL);
    assert_int_equal(find(fixture, "hoist").prototype->failure, FAILS_NEVER);
}

static void a_program_is_not_taken_for_prototypes(void **state)
{
    open_library(*state, (const char *[]){"/proc/self/exe"}, 1);
    check_said(*state, "/proc/self/exe: it is not a text file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(stronger_files_win, set_up, tear_down),
        cmocka_unit_test_setup_teardown(old_system_files_are_read_in_silence, set_up, tear_down),
        cmocka_unit_test_setup_teardown(typedefs_reach_later_files, set_up, tear_down),
        cmocka_unit_test_setup_teardown(imports, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_long_chain_of_double_imports_is_cut, set_up, tear_down),
        cmocka_unit_test_setup_teardown(system_calls, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_program_is_not_taken_for_prototypes, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
