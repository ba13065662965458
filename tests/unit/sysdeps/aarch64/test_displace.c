/* The processor is the judge: each instruction runs in its place and then displaced, and both must
 * leave every register the same. All other memory is zeroes, which stop it with SIGILL. */
#include "sysdeps/aarch64/instruction.h"
#include "unit.h"

#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPAN = 256 << 20, NEAR = 4 << 20, FAR = 200 << 20, LITERAL = 0x7120 };

struct machine_state {
    uint64_t x[31], sp, pc, flags;
    uint8_t vectors[32][16];
};

static uint8_t *origin;
static _Alignas(16) uint8_t stack[32 * 1024];
static struct machine_state given, current;
static uint64_t cell[2];
static sigjmp_buf stopped;

static void swap_state(int number, siginfo_t *info, void *context)
{
    (void)info;
    mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
    void *vectors = ((struct fpsimd_context *)saved->__reserved)->vregs;
    if (number == SIGUSR1) {
        memcpy(saved->regs, &current, offsetof(struct machine_state, vectors));
        memcpy(vectors, current.vectors, sizeof current.vectors);
        return;
    }
    memcpy(&current, saved->regs, offsetof(struct machine_state, vectors));
    memcpy(current.vectors, vectors, sizeof current.vectors);
    current.flags &= 0xf0000000;
    siglongjmp(stopped, 1);
}

static void run_from(address_t pc)
{
    current.pc = pc;
    if (!sigsetjmp(stopped, 1))
        assert_int_equal(raise(SIGUSR1), 0);
}

static void start_at(const uint8_t *code)
{
    current = given;
    cell[0] = cell[1] = 5;
    run_from((address_t)code);
}

static void put_code(uint8_t *place, const void *code, size_t size)
{
    memset(place, 0, DISPLACED_MAX + A64_SIZE);
    memcpy(place, code, size);
    __builtin___clear_cache((char *)place, (char *)place + DISPLACED_MAX + A64_SIZE);
}

static int set_up(void **state)
{
    (void)state;
    int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
    uint8_t *all = mmap(NULL, SPAN, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    origin = all + (2 << 20) + 0xa40;
    for (int i = 0; i < 16; i++)
        origin[LITERAL + i] = origin[i - LITERAL] = (uint8_t)(0xf1 - i);
    return all == MAP_FAILED;
}

/* cmocka puts its own handler of SIGILL in place for each test. */
static void reset(void)
{
    struct sigaction action = {.sa_sigaction = swap_state, .sa_flags = SA_SIGINFO};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGTRAP, &action, NULL);
    for (size_t i = 0; i < sizeof given; i++)
        ((uint8_t *)&given)[i] = (uint8_t)hash_mix(1, i);
    given.sp = (address_t)stack + sizeof stack;
    given.flags = 0;
}

static enum displace_result displace(const uint32_t *words, size_t count, size_t distance,
                                     struct displaced *displaced)
{
    struct code code = {(const uint8_t *)words, count * A64_SIZE, (address_t)origin};
    return abi_all[0]->displace(abi_all[0], &code, (address_t)origin + distance, displaced);
}

/* Does what the engine does with a thread that has stopped in displaced code. */
static void leave(const struct displaced *displaced, const uint8_t *slot)
{
    for (size_t i = 0; i < displaced->mark_count; i++)
        if (current.pc == (address_t)slot + displaced->marks[i].offset)
            current.pc = displaced->marks[i].pc;
    run_from(current.pc);
}

static void check_displaced(const struct displaced *displaced, uint8_t *slot,
                            const struct machine_state *expected)
{
    put_code(slot, displaced->code, displaced->size);
    start_at(displaced->jump_to ? (const uint8_t *)displaced->jump_to : slot);
    if (displaced->has_trap)
        leave(displaced, slot);
    assert_memory_equal(&current, expected, sizeof current);

    /* A signal may come before any of its instructions. */
    for (size_t at = 0; !displaced->is_indivisible && at < displaced->size; at += A64_SIZE) {
        put_code(slot, displaced->code, displaced->size);
        memset(slot + at, 0, A64_SIZE);
        __builtin___clear_cache((char *)slot + at, (char *)slot + at + A64_SIZE);
        start_at(slot);
        leave(displaced, slot);
        assert_memory_equal(&current, expected, sizeof current);
    }
}

/* Returns how far the code went from its place. */
static int64_t check_code(const uint32_t *words, size_t count)
{
    put_code(origin, words, count * A64_SIZE);
    start_at(origin);
    struct machine_state expected = current;
    assert_int_not_equal(expected.pc, (address_t)origin);

    struct displaced displaced;
    assert_int_equal(displace(words, count, NEAR, &displaced), DISPLACE_DONE);
    assert_false(displaced.has_trap);
    check_displaced(&displaced, origin + NEAR, &expected);

    bool stays = displaced.is_syscall || displaced.is_indivisible;
    assert_int_equal(displace(words, count, FAR, &displaced),
                     stays ? DISPLACE_TOO_FAR : DISPLACE_DONE);
    if (!stays)
        check_displaced(&displaced, origin + FAR, &expected);
    current = expected;
    return (int64_t)(expected.pc - (address_t)origin);
}

static int64_t check(uint32_t word)
{
    return check_code(&word, 1);
}

static uint32_t with_offset(uint32_t word, int32_t offset, unsigned lowest, unsigned width)
{
    return word | a64_bits((uint32_t)offset, 2, width) << lowest;
}

TEST(instructions_that_do_not_mind_their_place)
{
    reset();
    assert_int_equal(check(0xab020020), 4); /* adds x0, x1, x2 */
    assert_int_equal(check(0xa9bf7bfd), 4); /* stp x29, x30, [sp, #-16]! */
    assert_int_equal(check(0xd503233f), 4); /* paciasp */
}

TEST(instructions_that_do_nothing)
{
    reset();
    /* nop; bti c; bti jc; prfm of a literal; adr xzr; ldr xzr of a literal */
    const uint32_t words[] = {A64_NOP, 0xd503245f, 0xd50324df, 0xd8000100, 0x1000011f, 0x5800011f};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_int_equal(check(words[i]), 4);
}

TEST(adr_and_adrp)
{
    reset();
    check(with_offset(0x10000003 | 1 << 29, -0x1234, 5, 19));
    assert_int_equal(current.x[3], (address_t)origin - 0x1233);
    check(with_offset(0x90000010 | 3 << 29, 0x400, 5, 19));
    assert_int_equal(current.x[16], align_down((address_t)origin, A64_PAGE) + 0x403000);
    check(with_offset(0x9000001e, -0x400, 5, 19));
    assert_int_equal(current.x[30], align_down((address_t)origin, A64_PAGE) - 0x400000);
}

TEST(loads_of_literals)
{
    reset();
    check(with_offset(0x18000005, LITERAL, 5, 19));
    assert_int_equal(current.x[5], 0xeeeff0f1);
    check(with_offset(0x58000010, -LITERAL, 5, 19));
    assert_int_equal(current.x[16], 0xeaebecedeeeff0f1);
    check(with_offset(0x98000005, LITERAL, 5, 19));
    assert_int_equal(current.x[5], 0xffffffffeeeff0f1);
}

TEST(loads_of_literals_into_vector_registers)
{
    reset();
    for (uint32_t size = 0; size < 3; size++) {
        check(with_offset(0x1c00001f | size << 30, LITERAL, 5, 19));
        assert_memory_equal(current.vectors[31], origin + LITERAL, 4U << size);
    }
}

TEST(b_and_bl)
{
    reset();
    assert_int_equal(check(with_offset(0x14000000, -0x100000, 0, 26)), -0x100000);
    assert_int_equal(check(with_offset(0x94000000, 100 << 20, 0, 26)), 100 << 20);
    assert_int_equal(current.x[30], (address_t)origin + 4);
}

TEST(conditional_branches_both_ways)
{
    reset();
    /* b.ne, cbnz w1, cbnz x1, tbnz w1 #1, tbnz x1 #33; then their opposites */
    const uint32_t words[][2] = {{0x54000001, 0x54000000},
                                 {0x35000001, 0x34000001},
                                 {0xb5000001, 0xb4000001},
                                 {0x37080001, 0x36080001},
                                 {0xb7080001, 0xb6080001}};
    given.x[1] = 0x200000002;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        unsigned width = i < 3 ? 19 : 14;
        assert_int_equal(check(with_offset(words[i][0], -0x4000, 5, width)), -0x4000);
        assert_int_equal(check(with_offset(words[i][0], 0x4000, 5, width)), 0x4000);
        assert_int_equal(check(with_offset(words[i][1], -0x4000, 5, width)), 4);
    }
}

TEST(branches_through_registers)
{
    reset();
    given.x[9] = (address_t)origin + 0x800;
    given.x[30] = (address_t)origin + 0x900;
    assert_int_equal(check(0xd61f0120), 0x800); /* br x9 */
    assert_int_equal(check(0xd65f03c0), 0x900); /* ret */
    assert_int_equal(check(0xd63f0120), 0x800); /* blr x9 */
    assert_int_equal(current.x[30], (address_t)origin + 4);
}

TEST(branches_through_signed_pointers)
{
    if (!(getauxval(AT_HWCAP) & HWCAP_PACA))
        skip();
    reset();
    given.x[9] = given.x[30] = (address_t)origin + 0x800;
    check(0xdac10149); /* pacia x9, x10 */
    given.x[9] = current.x[9];
    assert_int_equal(check(0xd71f092a), 0x800); /* braa x9, x10 */
    assert_int_equal(check(0xd73f092a), 0x800); /* blraa x9, x10 */
    assert_int_equal(current.x[30], (address_t)origin + 4);
    check(0xd503233f); /* paciasp */
    given.x[30] = current.x[30];
    assert_int_equal(check(0xd65f0bff), 0x800); /* retaa */
    assert_int_equal(a64_strip(given.x[30]), (address_t)origin + 0x800);
}

TEST(a_system_call)
{
    reset();
    given.x[8] = SYS_getpid;
    struct displaced displaced;
    assert_int_equal(displace(&(uint32_t){A64_SVC}, 1, NEAR, &displaced), DISPLACE_DONE);
    assert_true(displaced.is_syscall);
    put_code(origin + NEAR, displaced.code, displaced.size);
    put_code(origin, "", 0);
    start_at(origin + NEAR);
    assert_int_equal(current.x[0], getpid());
    assert_int_equal(current.pc, (address_t)origin + 4);
}

/* 0: ldaxr x0, [x2]; cmp x0, x3; b.ne +0x100; stlxr w1, x4, [x2]; cbnz w1, 0b */
static const uint32_t exchange[] = {0xc85ffc40, 0xeb03001f, 0x54000801, 0xc801fc44, 0x35ffff81};

TEST(an_exclusive_sequence_moves_whole)
{
    reset();
    given.x[2] = (address_t)cell;
    given.x[3] = 5;
    assert_int_equal(check_code(exchange, COUNT_OF(exchange)), 20);
    assert_int_equal(cell[0], given.x[4]);
    given.x[3] = 6;
    assert_int_equal(check_code(exchange, COUNT_OF(exchange)), 0x108);
    assert_int_equal(cell[0], 5);

    struct displaced displaced;
    displace(exchange, COUNT_OF(exchange), NEAR, &displaced);
    assert_memory_equal(displaced.code + 12, &exchange[3], A64_SIZE);
}

TEST(what_cannot_move_is_refused)
{
    struct displaced displaced;
    for (size_t inside = 1; inside <= 3; inside++)
        assert_int_equal(displace(exchange + inside, 5 - inside, NEAR, &displaced),
                         DISPLACE_REFUSED);
    /* brk #1000; blr x30; blraa x9, x30; cbgt; retaasppc; pacm */
    const uint32_t words[] = {0xd4207d00, 0xd63f03c0, 0xd73f093e,
                              0xf4010040, 0x5500003f, 0xd50324ff};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_int_equal(displace(&words[i], 1, NEAR, &displaced), DISPLACE_REFUSED);
    assert_int_equal(displace(words, 0, NEAR, &displaced), DISPLACE_REFUSED);
    assert_int_equal(displace(&(uint32_t){0x90000000}, 1, 8L << 30, &displaced), DISPLACE_TOO_FAR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_that_do_not_mind_their_place),
        cmocka_unit_test(instructions_that_do_nothing),
        cmocka_unit_test(adr_and_adrp),
        cmocka_unit_test(loads_of_literals),
        cmocka_unit_test(loads_of_literals_into_vector_registers),
        cmocka_unit_test(b_and_bl),
        cmocka_unit_test(conditional_branches_both_ways),
        cmocka_unit_test(branches_through_registers),
        cmocka_unit_test(branches_through_signed_pointers),
        cmocka_unit_test(a_system_call),
        cmocka_unit_test(an_exclusive_sequence_moves_whole),
        cmocka_unit_test(what_cannot_move_is_refused),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
