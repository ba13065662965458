#include "sample.h"
#include "sysdeps/x86/analysis.h"
#include "sysdeps/x86/registers.h"

#include <errno.h>

enum { SLOT = SAMPLE_AT + 0x100, CALLEE = SAMPLE_AT + 0x200 };

TEST(a_thread_can_rest_after_one_byte_or_a_lock_prefix)
{
    struct sample sample;
    const struct abi *abi = abi_of_bits(64);
    assert_true(x86_is_short(abi, sample_load(&sample, "55 48 89 e5")));
    assert_true(x86_is_short(abi, sample_load(&sample, "f0 0f b1 17")));
    assert_true(x86_is_short(abi, sample_load(&sample, "ff ff")));
    assert_false(x86_is_short(abi, sample_load(&sample, "48 89 e5")));
    assert_true(x86_is_short(abi_of_bits(32), &sample.code));
}

TEST(boundaries_follow_the_decoding)
{
    struct sample sample;
    const struct code *code = sample_load(&sample, "b8 ff 25 00 00 f2 ff 25 00 00 00 00 c3");
    for (size_t at = 0; at < code->size; at++)
        assert_int_equal(x86_is_boundary(abi_of_bits(64), code, SAMPLE_AT + at),
                         at == 0 || at == 5 || at == 6 || at == 12);
}

TEST(jumps_lead_into_a_range_and_calls_do_not)
{
    struct sample sample;
    const struct abi *abi = abi_of_bits(64);
    const struct code *code = sample_load(&sample, "ff cf 90 75 fd e8 f6 ff ff ff c3");
    assert_true(x86_jumps_into(abi, code, SAMPLE_AT + 1, SAMPLE_AT + 2));
    assert_false(x86_jumps_into(abi, code, SAMPLE_AT, SAMPLE_AT + 1));
    assert_false(x86_jumps_into(abi, code, SAMPLE_AT + 3, SAMPLE_AT + 9));
}

TEST(the_stack_check_of_go_is_measured)
{
    static const struct {
        int bits;
        const char *hex;
        size_t size;
    } cases[] = {
        {64, "49 3b 66 10 76 20 55", 6},
        {64, "4c 8d 64 24 f0 4d 3b 66 10 0f 86 00 01 00 00 55", 15},
        {64, "49 89 e4 49 81 ec 00 10 00 00 72 20 4d 3b 66 10 76 1a 55", 18},
        {32, "65 8b 0d 00 00 00 00 8b 89 fc ff ff ff 3b 61 08 76 20 90", 18},
        {64, "48 3b 47 10 76 20", 0},             /* a C function's own comparison */
        {64, "48 83 ec 18 49 3b 66 10 76 20", 0}, /* the frame is already made */
        {64, "55 48 89 e5", 0},
    };
    struct sample sample;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(
            x86_go_prologue(abi_of_bits(cases[i].bits), sample_load(&sample, cases[i].hex)),
            cases[i].size);
}

struct uses {
    struct got_slot_search search;
    struct got_slot_use last;
    size_t count;
};

static void note_use(struct got_slot_search *search, const struct got_slot_use *use)
{
    struct uses *uses = CONTAINER_OF(search, struct uses, search);
    uses->last = *use;
    uses->count++;
}

TEST(uses_of_a_slot_are_found)
{
    static const struct {
        int bits;
        const char *hex;
        struct got_slot_use use; /* with an offset for its address; all zeroes for none */
    } cases[] = {
        {64, "ff 25 fa 00 00 00", {GOT_SLOT_JUMP, 0, SLOT, 6, false}},
        {64, "f2 ff 25 f9 00 00 00", {GOT_SLOT_JUMP, 1, SLOT, 6, false}},
        {64, "90 ff 15 f9 00 00 00", {GOT_SLOT_CALL, 1, SLOT, 6, false}},
        {64, "4c 8b 35 f9 00 00 00", {GOT_SLOT_LOAD, 0, SLOT, 7, false}},
        {32, "ff 25 00 11 00 10", {GOT_SLOT_JUMP, 0, SLOT, 6, false}},
        {32, "ff 93 0c 00 00 00", {GOT_SLOT_CALL, 0, SLOT, 6, true}},
        {32, "8b 86 0c 00 00 00", {GOT_SLOT_LOAD, 0, SLOT, 6, true}},
        {64, "8b 05 fa 00 00 00", {0}}, /* half of it */
        {64, "ff 35 fa 00 00 00", {0}}, /* push */
        {64, "ff 25 02 01 00 00", {0}}, /* the next slot */
        {64, "90 ff 25 f9 00 00", {0}}, /* cut short */
        {64, "ff 93 0c 00 00 00", {0}},
        {64, "ff", {0}},
    };
    struct sample sample;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct got_slot_use *wanted = &cases[i].use;
        struct uses uses = {.search = {SLOT - 12, SLOT, SLOT, note_use}};
        x86_find_got_slot_uses(abi_of_bits(cases[i].bits), sample_load(&sample, cases[i].hex),
                               &uses.search);
        assert_int_equal(uses.count, wanted->size > 0);
        assert_int_equal(uses.last.address, uses.count ? SAMPLE_AT + wanted->address : 0);
        assert_int_equal(uses.last.kind, wanted->kind);
        assert_int_equal(uses.last.slot, wanted->slot);
        assert_int_equal(uses.last.size, wanted->size);
        assert_int_equal(uses.last.unconfirmed, wanted->unconfirmed);
    }
}

TEST(registers_confirm_a_doubtful_use)
{
    struct sample sample;
    struct registers registers = {{0}};
    x86_edit(&registers)->rbx = SLOT - 12;
    const struct abi *abi = abi_of_bits(32);
    assert_true(
        x86_uses_got_slot(abi, sample_load(&sample, "ff 93 0c 00 00 00"), &registers, NULL, SLOT));
    assert_true(
        x86_uses_got_slot(abi, sample_load(&sample, "8b 83 0c 00 00 00"), &registers, NULL, SLOT));
    assert_false(
        x86_uses_got_slot(abi, sample_load(&sample, "ff 96 0c 00 00 00"), &registers, NULL, SLOT));
    assert_false(x86_uses_got_slot(abi, sample_load(&sample, "ff d3"), &registers, NULL, SLOT));
}

TEST(a_return_site_follows_a_call_or_ends_a_handler)
{
    static const struct {
        int bits;
        const char *hex;
        size_t at;
        enum return_address_kind kind;
    } cases[] = {
        {64, "e8 00 03 00 00", 5, RETURN_ADDRESS_AFTER_CALL},
        {64, "ff d0", 2, RETURN_ADDRESS_AFTER_CALL},
        {64, "41 ff 94 24 80 00 00 00", 8, RETURN_ADDRESS_AFTER_CALL},
        {32, "65 ff 15 10 00 00 00", 7, RETURN_ADDRESS_AFTER_CALL},
        {64, "48 c7 c0 0f 00 00 00 0f 05", 0, RETURN_ADDRESS_SIGRETURN},
        {32, "b8 ad 00 00 00 cd 80", 0, RETURN_ADDRESS_SIGRETURN},
        {32, "58 b8 77 00 00 00 cd 80", 0, RETURN_ADDRESS_SIGRETURN},
        {64, "e8 00 03 00 00 90", 6, RETURN_ADDRESS_INVALID},
        {64, "ff e0", 2, RETURN_ADDRESS_INVALID},
        {64, "90", 0x10000, RETURN_ADDRESS_INVALID},
    };
    struct sample sample;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        sample_load(&sample, cases[i].hex);
        assert_int_equal(x86_classify_return_address(abi_of_bits(cases[i].bits), &sample.reader,
                                                     SAMPLE_AT + cases[i].at),
                         cases[i].kind);
    }
}

TEST(a_call_is_followed_from_its_callee)
{
    static const struct {
        const char *hex;
        bool leads, indirect;
        address_t through;
    } cases[] = {
        {"e8 fb 01 00 00", true, false, 0},
        {"41 ff d6", true, true, 0},
        {"ff 15 fa 00 00 00", true, true, SLOT},
        {"ff 53 08", true, true, SLOT},
        {"ff 14 24", true, true, SLOT},
        {"e8 00 03 00 00", false, false, 0},
        {"ff d0", false, false, 0},
    };
    struct sample sample;
    struct registers registers = {{0}};
    x86_edit(&registers)->r14 = CALLEE;
    x86_edit(&registers)->rbx = x86_edit(&registers)->rsp = SLOT - 8;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        address_t site = SAMPLE_AT + sample_load(&sample, cases[i].hex)->size;
        sample_put_word(&sample, SLOT - SAMPLE_AT, CALLEE);
        struct call_target target;
        assert_int_equal(x86_call_leads_to(abi_of_bits(64), &registers, &sample.reader, site,
                                           CALLEE, CALLEE, &target),
                         cases[i].leads);
        if (cases[i].leads) {
            assert_int_equal(target.indirect, cases[i].indirect);
            assert_int_equal(target.through, cases[i].through);
        }
    }
}

TEST(errno_is_found_in_each_c_library)
{
    static const struct {
        int bits;
        const char *hex;
        int64_t offset; /* 0 if it cannot be told */
    } cases[] = {
        /* glibc: shared, static, and both in 32 bits */
        {64, "f3 0f 1e fa 48 8b 05 f5 00 00 00 64 48 03 04 25 00 00 00 00 c3", -128},
        {64, "48 c7 c0 c0 ff ff ff 64 48 03 04 25 00 00 00 00 c3", -64},
        {32, "e8 13 00 00 00 05 eb 00 00 00 8b 80 10 00 00 00 65 03 05 00 00 00 00 c3 8b 04 24 c3",
         -128},
        {32, "c7 c0 e0 ff ff ff 65 03 05 00 00 00 00 c3", -32},
        /* musl, and with a frame pointer */
        {64, "64 48 8b 04 25 00 00 00 00 48 83 c0 34 c3", 0x34},
        {64, "55 48 89 e5 64 48 8b 04 25 00 00 00 00 48 8d 40 34 5d c3", 0x34},
        {64, "48 8d 05 f9 00 00 00 c3", 0},       /* a plain variable */
        {64, "64 48 8b 04 25 10 00 00 00 c3", 0}, /* a pointer that the thread keeps */
        {64, "e8 00 00 00 00 c3", 0},
        {64, "48 89 07 c3", 0},
        {64, "eb fe", 0},
    };
    struct sample sample;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t offset = 0;
        sample_load(&sample, cases[i].hex);
        sample_put_word(&sample, SLOT - SAMPLE_AT, (uint64_t)-128);
        bool found =
            x86_errno_offset(abi_of_bits(cases[i].bits), &sample.reader, SAMPLE_AT, &offset);
        assert_int_equal(found ? offset : 0, cases[i].offset);
    }
}

static size_t read_own(struct memory_reader *reader, address_t from, void *to, size_t size)
{
    (void)reader;
    memcpy(to, (const void *)from, size);
    return size;
}

TEST(our_own_errno_is_found)
{
    int64_t offset;
    assert_true(x86_errno_offset(abi_of_bits(64), &(struct memory_reader){read_own},
                                 (address_t)__errno_location, &offset));
    assert_ptr_equal((char *)__builtin_thread_pointer() + offset, &errno);
}

static address_t find_counter(struct symbol_finder *finder, const char *name)
{
    (void)finder;
    return strcmp(name, "counter.1") == 0 ? SLOT : 0;
}

static bool evaluate(const char *text, size_t size, uint64_t *value)
{
    struct sample sample;
    sample_load(&sample, "");
    sample_put_word(&sample, SLOT - SAMPLE_AT, 0x1122334455667788);
    struct registers registers = {{0}};
    x86_edit(&registers)->rax = 0x4142;
    x86_edit(&registers)->rbp = SLOT + 8;
    x86_edit(&registers)->rdx = 2;
    x86_edit(&registers)->r13 = SLOT - 16;
    return x86_usdt_operand(text, size, &registers, &sample.reader,
                            &(struct symbol_finder){find_counter}, value);
}

TEST(operands_of_probes_are_evaluated)
{
    static const struct {
        const char *text;
        size_t size;
        uint64_t value; /* the caller cuts a register to its size */
    } cases[] = {
        {"$5", 4, 5},
        {"$-1", 8, UINT64_MAX},
        {"$0x10", 4, 16},
        {"$counter.1+4", 8, SLOT + 4},
        {"%rax", 8, 0x4142},
        {"%eax", 4, 0x4142},
        {"%ah", 1, 0x41},
        {"%r13d", 4, SLOT - 16},
        {"%r13b", 1, SLOT - 16},
        {"%bpl", 1, SLOT + 8},
        {"-8(%rbp)", 8, 0x1122334455667788},
        {"-8(%ebp)", 2, 0x7788},
        {"(%r13,%rdx,8)", 4, 0x55667788},
        {"15(%r13,%rdx)", 1, 0x77},
        {"counter.1(,%rdx,2)", 4, 0x11223344},
        {"counter.1(%rip)", 1, 0x88},
        {"2+counter.1(%rip)", 1, 0x66},
        {"counter.1", 1, 0x88},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value;
        assert_true(evaluate(cases[i].text, cases[i].size, &value));
        assert_int_equal(value, cases[i].value);
    }
}

TEST(operands_that_cannot_be_known_are_refused)
{
    static const char *const texts[] = {"",       "%",     "%xmm0",      "%fs:8",   "missing(%rip)",
                                        "(%rax)", "(rbp)", "-8(%rbp,2)", "$+",      "(",
                                        "$",      "%rip",  "-8(%rbp",    "$1(%rax)"};
    uint64_t value;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (evaluate(texts[i], 8, &value))
            fail_msg("'%s' is evaluated", texts[i]);
    assert_false(evaluate("-8(%rbp)", 16, &value));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_can_rest_after_one_byte_or_a_lock_prefix),
        cmocka_unit_test(boundaries_follow_the_decoding),
        cmocka_unit_test(jumps_lead_into_a_range_and_calls_do_not),
        cmocka_unit_test(the_stack_check_of_go_is_measured),
        cmocka_unit_test(uses_of_a_slot_are_found),
        cmocka_unit_test(registers_confirm_a_doubtful_use),
        cmocka_unit_test(a_return_site_follows_a_call_or_ends_a_handler),
        cmocka_unit_test(a_call_is_followed_from_its_callee),
        cmocka_unit_test(errno_is_found_in_each_c_library),
        cmocka_unit_test(our_own_errno_is_found),
        cmocka_unit_test(operands_of_probes_are_evaluated),
        cmocka_unit_test(operands_that_cannot_be_known_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
