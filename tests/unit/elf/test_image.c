#include "elf/frames.h"
#include "inputs.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <sys/auxv.h>

static const char *const libraries[] = {
    INPUTS "bfd.so",  INPUTS "gold.so",     INPUTS "lld.so",      INPUTS "mold.so",
    INPUTS "32.so",   INPUTS "sysv.so",     INPUTS "clang.so",    INPUTS "musl.so",
    INPUTS "mini.so", INPUTS "stripped.so", INPUTS "headless.so", INPUTS "headless-sysv.so",
};

static size_t count_slots(struct elf_image *image, const char *name)
{
    size_t count, found = 0;
    const struct elf_got_slot *slots = elf_got_slots(image, &count);
    for (size_t i = 0; i < count; i++)
        found += strcmp(slots[i].name, name) == 0;
    return found;
}

TEST(exports_and_slots_come_from_every_linker)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        struct elf_image *image = open_image(libraries[i]);
        struct elf_symbol symbol;
        struct elf_range range;
        assert_string_equal(elf_image_info(image)->soname, "libsail.so.1");
        assert_false(elf_image_info(image)->has_go);
        assert_true(elf_find_export(image, "hoist", &symbol) && symbol.is_function);
        assert_true(elf_image_unwind_range(image, symbol.address + 1, &range));
        assert_int_equal(range.start, symbol.address);
        assert_int_equal(range.end, symbol.address + symbol.size);
        assert_true(elf_find_export(image, "knots", &symbol) && !symbol.is_function);
        size_t size;
        assert_int_equal(*elf_image_bytes(image, symbol.address, &size), 7);
        assert_false(elf_find_export(image, "puts", &symbol));
        assert_false(elf_find_export(image, "hidden_knot", &symbol));
        assert_int_equal(count_slots(image, "puts"), 1);
        assert_int_equal(count_slots(image, "knots"), 0);
        assert_non_null(function_named(image, "__hoist").name);
        elf_image_free(image);
    }
}

TEST(functions_are_sorted_and_each_is_there_once)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        struct elf_image *image = open_image(libraries[i]);
        size_t count, hoists = 0, reefs = 0;
        const struct elf_symbol *functions = elf_functions(image, &count);
        for (size_t at = 0; at < count; at++) {
            assert_true(!at || functions[at - 1].address <= functions[at].address);
            assert_null(strchr(functions[at].name, '@'));
            reefs += strcmp(functions[at].name, "reef") == 0;
            if (strcmp(functions[at].name, "hoist") == 0) {
                hoists++;
                assert_true(functions[at].is_exported);
                assert_string_equal(functions[at + 1].name, "__hoist");
            }
        }
        assert_int_equal(hoists, 1);
        assert_int_equal(reefs, 2);
        elf_image_free(image);
    }
}

TEST(the_default_version_wins)
{
    for (size_t i = 0; i < 8; i++) {
        struct elf_image *image = open_image(libraries[i]);
        struct elf_symbol exported, own;
        assert_true(elf_find_export(image, "reef", &exported));
        assert_true(elf_find_symbol(image, "reef_new", false, &own));
        assert_int_equal(exported.address, own.address);

        size_t count;
        const struct elf_usdt *probes = elf_usdt_probes(image, &count);
        assert_int_equal(count, 1);
        assert_string_equal(probes->provider, "sail");
        assert_string_equal(probes->name, "reefed");
        assert_in_range(probes->address, own.address, own.address + own.size);
        elf_image_free(image);
    }
}

TEST(static_executables_have_indirect_slots)
{
    const char *files[] = {INPUTS "walker-static", INPUTS "walker-32-static"};
    const char *names[] = {"memset", "strcmp"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct elf_image *image = open_image(files[i]);
        struct elf_symbol resolver = function_named(image, names[i]);
        assert_true(resolver.is_ifunc);
        size_t count, found = 0;
        const struct elf_got_slot *slots = elf_got_slots(image, &count);
        for (size_t at = 0; at < count; at++)
            found += slots[at].addend == resolver.address;
        assert_int_equal(found, 1);
        assert_null(elf_image_info(image)->interpreter);
        elf_image_free(image);
    }
}

TEST(code_is_found_without_sections)
{
    struct elf_image *whole = open_image(INPUTS "bfd.so"), *bare = open_image(INPUTS "headless.so");
    address_t hoist = function_named(whole, "hoist").address;
    size_t count;
    const struct elf_range *ranges = elf_image_code(whole, true, &count);
    assert_true(count);
    for (size_t i = 0; i < count; i++)
        assert_not_in_range(hoist, ranges[i].start, ranges[i].end - 1);
    ranges = elf_image_code(bare, true, &count);
    assert_int_equal(count, 1);
    assert_in_range(hoist, ranges->start, ranges->end - 1);
    elf_image_free(whole);
    elf_image_free(bare);
}

TEST(stripped_go_gives_its_own_table)
{
    struct elf_image *whole = open_image(INPUTS "go");
    const char *files[] = {INPUTS "go-stripped", INPUTS "go-headless"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct elf_image *image = open_image(files[i]);
        assert_true(elf_image_info(image)->has_go);
        assert_non_null(function_named(image, "main.inner").name);
        assert_int_equal(function_named(image, "main.inner").address,
                         function_named(whole, "main.inner").address);
        elf_image_free(image);
    }
    elf_image_free(whole);
}

static struct elf_image *copy_from_memory(const ElfW(Ehdr) * header)
{
    const char *base = (const char *)header;
    const ElfW(Phdr) *segments = (const void *)(base + header->e_phoff);
    struct buffer bytes = {0};
    for (int i = 0; i < header->e_phnum; i++) {
        if (segments[i].p_type != PT_LOAD)
            continue;
        buffer_add_repeated(&bytes, 0, segments[i].p_offset - bytes.size);
        buffer_add(&bytes, base + segments[i].p_vaddr, segments[i].p_filesz);
    }
    struct elf_image *image;
    assert_null(
        elf_image_from_memory(bytes.bytes, bytes.size, (address_t)base, "copy", "", NULL, &image));
    return image;
}

TEST(loaded_modules_are_read_from_memory)
{
    struct elf_symbol symbol;
    struct elf_image *image = copy_from_memory((const void *)getauxval(AT_SYSINFO_EHDR));
    assert_string_equal(elf_image_info(image)->soname, "linux-vdso.so.1");
    size_t count;
    const struct elf_symbol *functions = elf_functions(image, &count);
    assert_true(count && elf_find_export(image, functions->name, &symbol));
    elf_image_free(image);

    void *library = dlopen(INPUTS "bfd.so", RTLD_NOW);
    Dl_info where;
    assert_true(dladdr(dlsym(library, "reef"), &where));
    image = copy_from_memory(where.dli_fbase);
    assert_true(elf_find_export(image, "reef", &symbol));
    assert_ptr_equal((char *)where.dli_fbase + symbol.address, dlsym(library, "reef"));
    assert_int_equal(count_slots(image, "puts"), 1);
    struct elf_frame_rule rule = {0};
    assert_true(elf_frame_rule(image, symbol.address, &rule));
    elf_image_free(image);
    dlclose(library);
}

TEST(frame_rules_are_simplified)
{
    struct elf_image *image = open_image(INPUTS "walker-32");
    struct elf_frame_rule rule = {.frame_register = 5};
    assert_true(elf_frame_rule(image, function_named(image, "middle").address, &rule));
    assert_false(rule.is_outermost || rule.is_signal || rule.needs_expression);
    assert_int_equal(rule.cfa_register, 4);
    assert_int_equal(rule.cfa_offset, 4);
    assert_int_equal(rule.return_address.kind, ELF_SAVED_ON_STACK);
    assert_int_equal(rule.return_address.offset, -4);
    assert_int_equal(rule.frame_pointer.kind, ELF_SAVED_UNCHANGED);
    assert_true(elf_frame_rule(image, function_named(image, "_start").address + 8, &rule));
    assert_true(rule.is_outermost);
    assert_false(elf_frame_rule(image, 1, &rule));
    elf_image_free(image);

    image = open_image(INPUTS "walker-static");
    if (elf_image_info(image)->machine == EM_X86_64) { /* arm64 has its trampoline in the vDSO */
        assert_true(elf_frame_rule(image, function_named(image, "__restore_rt").address, &rule));
        assert_true(rule.is_signal && rule.needs_expression);
    }
    elf_image_free(image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exports_and_slots_come_from_every_linker),
        cmocka_unit_test(functions_are_sorted_and_each_is_there_once),
        cmocka_unit_test(the_default_version_wins),
        cmocka_unit_test(static_executables_have_indirect_slots),
        cmocka_unit_test(code_is_found_without_sections),
        cmocka_unit_test(stripped_go_gives_its_own_table),
        cmocka_unit_test(loaded_modules_are_read_from_memory),
        cmocka_unit_test(frame_rules_are_simplified),
    };
    unsetenv("DEBUGINFOD_URLS");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
