#include "base/buffer.h"
#include "sysdeps/aarch64/analysis.h"
#include "sysdeps/aarch64/registers.h"
#include "unit.h"

#include <errno.h>
#include <string.h>

static size_t read_own(struct memory_reader *self, address_t from, void *to, size_t size)
{
    (void)self;
    memcpy(to, (const void *)from, size);
    return size;
}

static struct memory_reader own = {read_own};

struct listing {
    struct got_slot_search search;
    struct buffer text;
};

static void list_use(struct got_slot_search *search, const struct got_slot_use *use)
{
    buffer_add_format(&CONTAINER_OF(search, struct listing, search)->text, "%s%s at %d of %#x;",
                      use->unconfirmed ? "maybe " : "",
                      use->kind == GOT_SLOT_JUMP ? "jump" : "load", (int)(use->address - 0x1000),
                      (unsigned)use->slot);
}

static void assert_uses(const uint32_t *words, size_t size, const char *expected)
{
    struct listing listing = {{.lowest = 0x2000, .highest = 0x2018, .found = list_use}, {0}};
    a64_find_got_slot_uses(abi_all[0], &(struct code){(const uint8_t *)words, size, 0x1000},
                           &listing.search);
    assert_string_equal(buffer_text(&listing.text), expected);
    buffer_free(&listing.text);
}

TEST(plt_entries_are_jumps)
{
    /* bti c; adrp x16, 0x2000; ldr x17, [x16, #24]; add x16, x16, #24; autia1716; br x17 */
    const uint32_t guarded[] = {0xd503245f, 0xb0000010, 0xf9400e11,
                                0x91006210, 0xd503219f, 0xd61f0220};
    assert_uses(guarded, sizeof guarded, "jump at 4 of 0x2018;");
    const uint32_t shortest[] = {0xb0000010, 0xf9400211, 0xd61f0220};
    assert_uses(shortest, sizeof shortest, "jump at 0 of 0x2000;");
    const uint32_t unwanted[] = {0xb0000010, 0xf9401211, 0xd61f0220};
    assert_uses(unwanted, sizeof unwanted, "");
}

TEST(other_uses_of_a_slot_are_unconfirmed)
{
    /* adrp x1, 0x2000; nop; ldr x1, [x1, #8]; ldp x29, x30, [sp], #16; mov x16, x1; br x16 */
    const uint32_t tail[] = {0xb0000001, 0xd503201f, 0xf9400421,
                             0xa8c17bfd, 0xaa0103f0, 0xd61f0200};
    assert_uses(tail, sizeof tail, "maybe load at 8 of 0x2008;maybe jump at 20 of 0x2008;");

    struct registers registers = {{[1] = 0x2000}};
    struct code load = {(const uint8_t *)&tail[2], 4, 0x1008};
    assert_true(a64_uses_got_slot(abi_all[0], &load, &registers, &own, 0x2008));
    registers.raw[1] = 0x3000;
    assert_false(a64_uses_got_slot(abi_all[0], &load, &registers, &own, 0x2008));
}

TEST(the_c_library_says_where_errno_is)
{
    int64_t offset;
    assert_true(a64_errno_offset(abi_all[0], &own, (address_t)__errno_location, &offset));
    assert_ptr_equal((char *)__builtin_thread_pointer() + offset, &errno);
    assert_false(a64_errno_offset(abi_all[0], &own, (address_t)list_use, &offset));
}

static _Alignas(4096) const int32_t numbers[] = {10, 11, 12, 13};

static address_t find_numbers(struct symbol_finder *self, const char *name)
{
    (void)self;
    return strcmp(name, "numbers") ? 0 : (address_t)&numbers[1];
}

TEST(usdt_operands)
{
    const struct registers registers = {{(address_t)numbers, 2, UINT32_MAX,
                                         (address_t)&numbers[2], [30] = 0x100000007,
                                         (address_t)numbers}};
    const struct {
        const char *text;
        int64_t value; /* 0 if it is refused */
    } cases[] = {
        {"-5", -5},
        {"#6", 6},
        {"x30", 0x100000007},
        {"w30", 7},
        {"[x0]", 10},
        {"[sp, 12]", 13},
        {"[x3, #-4]", 11},
        {"[x0, x1, lsl 2]", 12},
        {"[x3, w2, sxtw #2]", 11},
        {"[x0, #:lo12:numbers+8]", 13},
        {"x31", 0},
        {"[x0", 0},
        {"v0", 0},
        {"[x0, #:lo12:unknown]", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value;
        bool known = a64_usdt_operand(cases[i].text, 4, &registers, &own,
                                      &(struct symbol_finder){find_numbers}, &value);
        assert_int_equal(known ? value : 0, cases[i].value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plt_entries_are_jumps),
        cmocka_unit_test(other_uses_of_a_slot_are_unconfirmed),
        cmocka_unit_test(the_c_library_says_where_errno_is),
        cmocka_unit_test(usdt_operands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
