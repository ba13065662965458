#include "inputs.h"

#include <dlfcn.h>

struct listener {
    struct reporter reporter;
    struct buffer heard;
};

static void listen(struct reporter *self, const char *message)
{
    buffer_add_format(&CONTAINER_OF(self, struct listener, reporter)->heard, "%s\n", message);
}

/* Somewhere in hidden_knot is the code of pull. */
static void assert_inlined_call(struct elf_image *image)
{
    struct elf_symbol knot = function_named(image, "hidden_knot");
    struct elf_position positions[4] = {0};
    address_t start = 0, at = knot.address;
    while (at < knot.address + knot.size && elf_describe(image, at, positions, 4, &start) != 2)
        at++;
    assert_int_equal(start, knot.address);
    assert_string_equal(positions[0].function, "pull");
    assert_int_equal(positions[0].line, 8);
    assert_string_equal(positions[1].function, "hidden_knot");
    assert_int_equal(positions[1].line, 13);
    assert_int_equal(positions[1].column, 12);
    assert_true(positions[0].file && access(positions[0].file, R_OK) == 0);
    assert_string_equal(positions[0].file, positions[1].file);
    assert_int_equal(elf_describe(image, at, positions, 1, &start), 1);
    assert_string_equal(positions[0].function, "hidden_knot");
}

static void assert_described(const char *file, const char *root)
{
    struct listener listener = {.reporter.say = listen};
    struct elf_image *image = open_as(file, file, root, &listener.reporter);
    assert_inlined_call(image);
    assert_string_equal(buffer_text(&listener.heard), "");
    buffer_free(&listener.heard);
    elf_image_free(image);
}

static void assert_refused(const char *file, const char *path, const char *reason)
{
    struct listener listener = {.reporter.say = listen};
    struct elf_image *image = open_as(file, path, "/", &listener.reporter);
    assert_null(elf_dwarf(image));
    const char *heard = buffer_text(&listener.heard);
    assert_non_null(strstr(heard, reason));
    assert_string_equal(strchr(heard, '\n'), "\n");
    buffer_free(&listener.heard);
    elf_image_free(image);
}

TEST(own_information_is_described)
{
    assert_described(INPUTS "bfd.so", "");
    assert_described(INPUTS "clang.so", "");
    assert_described(INPUTS "32.so", "");
}

TEST(separate_files_are_found)
{
    assert_described(INPUTS "linked.so", "");
    assert_described(INPUTS "checksum.so", "");
    assert_described(INPUTS "stripped.so", INPUTS "root");
    assert_described(INPUTS "dwz.so", INPUTS "root");
}

TEST(no_link_leads_out_of_the_root)
{
    struct elf_image *image =
        open_as(INPUTS "linked.so", INPUTS "linked.so", INPUTS "server", NULL);
    assert_null(elf_dwarf(image));
    elf_image_free(image);
}

TEST(wrong_files_are_refused)
{
    assert_refused(INPUTS "linked.so", INPUTS "root/wrong/sail.so", "build ID differs");
    assert_refused(INPUTS "checksum.so", INPUTS "root/wrong/sail.so", "checksum differs");
    assert_refused(INPUTS "dwz.so", INPUTS "dwz.so", "needs the shared debug file /store/shared");
}

TEST(mini_debug_info_gives_names)
{
    struct elf_image *image = open_image(INPUTS "mini.so");
    struct elf_symbol symbol;
    assert_false(elf_find_symbol(image, "hidden_knot", false, &symbol));
    assert_true(elf_find_symbol(image, "hidden_knot", true, &symbol));
    assert_int_equal(function_named(image, "hidden_knot").address, symbol.address);
    elf_image_free(image);
}

TEST(a_gap_between_symbols_has_no_name)
{
    struct elf_image *image = open_image(INPUTS "stripped.so"),
                     *whole = open_image(INPUTS "bfd.so");
    struct elf_position position;
    address_t start, knot = function_named(whole, "hidden_knot").address;
    assert_int_equal(elf_describe(image, knot, &position, 1, &start), 1);
    assert_string_equal(position.function, "");
    assert_int_equal(start, 0);
    elf_image_free(image);
    elf_image_free(whole);
}

TEST(the_system_debug_file_of_libc_is_used)
{
    Dl_info where;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &where));
    struct elf_image *image = open_image(where.dli_fname);
    struct elf_position position;
    address_t start;
    elf_describe(image, function_named(image, "_int_malloc").address, &position, 1, &start);
    assert_string_equal(position.function, "_int_malloc");
    assert_non_null(strstr(position.file, "malloc.c"));
    elf_image_free(image);
}

TEST(debuginfod_is_asked_only_for_all_functions)
{
    setenv("DEBUGINFOD_URLS", "file://" INPUTS "server", 1);
    setenv("DEBUGINFOD_CACHE_PATH", INPUTS "server/cache", 1);
    struct elf_image *image = open_image(INPUTS "stripped.so");
    struct elf_symbol symbol;
    assert_false(elf_find_symbol(image, "hidden_knot", true, &symbol));
    assert_null(dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NOLOAD));
    assert_inlined_call(image);
    elf_image_free(image);
    unsetenv("DEBUGINFOD_URLS");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_information_is_described),
        cmocka_unit_test(separate_files_are_found),
        cmocka_unit_test(no_link_leads_out_of_the_root),
        cmocka_unit_test(wrong_files_are_refused),
        cmocka_unit_test(mini_debug_info_gives_names),
        cmocka_unit_test(a_gap_between_symbols_has_no_name),
        cmocka_unit_test(the_system_debug_file_of_libc_is_used),
        cmocka_unit_test(debuginfod_is_asked_only_for_all_functions),
    };
    unsetenv("DEBUGINFOD_URLS");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
