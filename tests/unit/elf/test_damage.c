/* DAMAGE_ROUNDS in the environment makes the seeded test longer. */
#include "elf/frames.h"
#include "inputs.h"

/* Touches all that an image hands out, and returns the length of its names. */
static size_t use(struct elf_image *image)
{
    size_t count, total = 0;
    struct elf_symbol symbol;
    const struct elf_got_slot *slots = elf_got_slots(image, &count);
    for (size_t i = 0; i < count; i++)
        total += strlen(slots[i].name);
    const struct elf_usdt *probes = elf_usdt_probes(image, &count);
    for (size_t i = 0; i < count; i++)
        total += strlen(probes[i].operands);
    if (elf_find_symbol(image, "hidden_knot", true, &symbol))
        total += strlen(symbol.name);
    const struct elf_range *code = elf_image_code(image, false, &count);
    for (size_t i = 0, size; i < count; i++)
        assert_non_null(elf_image_bytes(image, code[i].start, &size));
    const struct elf_symbol *functions = elf_functions(image, &count);
    for (size_t i = 0; i < MIN(count, 20); i++) {
        struct elf_position position;
        struct elf_frame_rule rule = {0};
        struct elf_range range;
        address_t start, address = functions[i].address + functions[i].size / 2;
        assert_int_equal(elf_describe(image, address, &position, 1, &start), 1);
        total += strlen(functions[i].name) + strlen(position.function) + strlen(position.file);
        if (elf_image_unwind_range(image, address, &range))
            assert_true(range.start <= address && address < range.end);
        elf_frame_rule(image, address, &rule);
    }
    return total;
}

/* Takes `bytes`. */
static bool is_usable(void *bytes, size_t size)
{
    struct elf_image *image;
    struct error *error = elf_image_from_memory(bytes, size, 0, "/no-such/x", "", NULL, &image);
    if (error) {
        assert_non_null(strstr(error_message(error), "cannot read /no-such/x: "));
        error_free(error);
        return false;
    }
    size_t total = use(image);
    elf_image_free(image);
    return total;
}

TEST(a_cut_file_is_refused_unless_its_segments_are_whole)
{
    struct buffer file = read_file(INPUTS "bfd.so");
    struct elf_image *image = open_image(INPUTS "bfd.so");
    const struct elf_info *info = elf_image_info(image);
    const struct elf_segment *last = &info->segments[info->segment_count - 1];
    for (size_t size = 1; size < file.size; size += 29)
        assert_int_equal(is_usable(alloc_copy(file.bytes, size), size),
                         size >= last->offset + last->file_size);
    elf_image_free(image);
    buffer_free(&file);
}

static void damage(char *bytes, size_t size, unsigned *seed)
{
    static const uint64_t extremes[] = {0, 1, UINT64_MAX, INT64_MAX, INT32_MAX, UINT32_MAX, 0xff00};
    for (int left = 1 + rand_r(seed) % 12; left; left--) {
        /* Most of a small file is padding, so the two ends get more than their share. */
        size_t place = rand_r(seed) % 3, at = rand_r(seed) % (place ? 2500 : size - 8);
        at = place == 2 ? size - 8 - at : at;
        if (rand_r(seed) % 2)
            bytes[at] = (char)rand_r(seed);
        else
            memcpy(bytes + at / 4 * 4, &extremes[rand_r(seed) % COUNT_OF(extremes)],
                   4U << rand_r(seed) % 2);
    }
}

TEST(damaged_files_do_no_harm)
{
    const char *files[] = {INPUTS "bfd.so",           INPUTS "32.so",   INPUTS "clang.so",
                           INPUTS "headless-sysv.so", INPUTS "mini.so", INPUTS "go-stripped"};
    const char *wanted = getenv("DAMAGE_ROUNDS");
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct buffer file = read_file(files[i]);
        unsigned rounds =
            (wanted ? strtoul(wanted, NULL, 10) : 1000) / (file.size > 99999 ? 10 : 1);
        unsigned usable = 0;
        for (unsigned round = 0; round < rounds; round++) {
            unsigned seed = round;
            char *copy = alloc_copy(file.bytes, file.size);
            damage(copy, file.size, &seed);
            usable += is_usable(copy, file.size);
        }
        assert_in_range(usable, 1, rounds - 1);
        buffer_free(&file);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_file_is_refused_unless_its_segments_are_whole),
        cmocka_unit_test(damaged_files_do_no_harm),
    };
    unsetenv("DEBUGINFOD_URLS");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
