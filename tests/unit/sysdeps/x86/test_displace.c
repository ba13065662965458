/* The processor is the judge: a child runs each instruction in its place and displaced, and both
 * must end alike. All other memory is int3, so a run ends where the instruction leads. */
#include "sample.h"
#include "sysdeps/x86/registers.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ARENA = 0x10000000,
    ARENA_SIZE = 0x4000,
    WORD = SAMPLE_AT + 0x100, /* points to CALLEE */
    CALLEE = SAMPLE_AT + 0x200,
    SLOT = ARENA + 0x2000,
    STACK = ARENA + 0x3800,
    STACK_WORDS = 64,
    ARITHMETIC_FLAGS = 0x8d5,
};

struct form {
    const char *name, *hex;
};

/* The same bytes serve both modes. */
static const struct form common[] = {
    {"push", "55"},
    {"pop", "5d"},
    {"mov", "89 ca"},
    {"sub", "83 ec 18"},
    {"adc", "83 d2 01"},
    {"load", "8b 10"},
    {"store", "89 48 08"},
    {"lock xadd", "f0 0f c1 08"},
    {"rep stosb", "f3 aa"},
    {"movd", "66 0f 6e c1"},
    {"ret", "c3"},
    {"ret 8", "c2 08 00"},
    {"ud2", "0f 0b"},
    {"hlt", "f4"},
    {"bad load", "8b 11"},
    {"nop", "90"},
    {"long nop", "66 2e 0f 1f 84 00 00 00 00 00"},
    {"pause", "f3 90"},
    {"endbr64", "f3 0f 1e fa"},
    {"endbr32", "f3 0f 1e fb"},
    {"short jmp", "eb 10"},
    {"short jmp back", "eb f0"},
    {"jmp", "e9 00 03 00 00"},
    {"bnd jmp", "f2 e9 00 03 00 00"},
    {"jmp register", "ff e3"},
    {"notrack jmp", "3e ff e3"},
    {"jmp memory", "ff 20"},
    {"short je", "74 10"},
    {"short jb back", "72 f0"},
    {"hinted jne", "3e 75 10"},
    {"jg", "0f 8f 00 03 00 00"},
    {"js back", "0f 88 00 fd ff ff"},
    {"jrcxz", "e3 10"},
    {"narrow jrcxz", "67 e3 10"},
    {"loop", "e2 10"},
    {"loope", "e1 10"},
    {"loopne", "e0 f0"},
    {"call", "e8 00 03 00 00"},
    {"call next", "e8 00 00 00 00"},
    {"bnd call", "f2 e8 00 03 00 00"},
    {"relaxed call", "67 e8 00 03 00 00"},
    {"call register", "ff d3"},
    {"notrack call", "3e ff d3"},
    {"call memory", "ff 10"},
    {"call indexed", "ff 54 f0 f0"},
    {"call absolute", "ff 14 25 00 11 00 10"},
    {"call stack", "ff 14 24"},
    {"call stack + 8", "ff 54 24 08"},
    {"call stack + 128", "ff 94 24 80 00 00 00"},
    {"call stack indexed", "ff 14 f4"},
    {"bad call", "ff 11"},
    {0},
};

static const struct form only_64[] = {
    {"lea rip", "48 8d 15 f9 00 00 00"},
    {"load rip", "48 8b 15 f9 00 00 00"},
    {"load rip back", "48 8b 15 f9 fe ff ff"},
    {"cmp rip, imm8", "80 3d f9 00 00 00 00"},
    {"store rip, imm32", "c7 05 f6 00 00 00 78 56 34 12"},
    {"lock inc rip", "f0 ff 05 f9 00 00 00"},
    {"sse rip", "66 0f 2e 05 f8 00 00 00"},
    {"push rip", "ff 35 fa 00 00 00"},
    {"jmp rip", "ff 25 fa 00 00 00"},
    {"bnd jmp rip", "f2 ff 25 f9 00 00 00"},
    {"call rip", "ff 15 fa 00 00 00"},
    {"call r11", "41 ff d3"},
    {"call (r12)", "41 ff 14 24"},
    {"padded call", "66 66 48 e8 00 03 00 00"},
    {"xchg r8", "49 90"},
    {"movabs", "48 ba 01 02 03 04 05 06 07 08"},
    {"load fs", "64 48 8b 14 25 00 00 00 00"},
    {0},
};

static const struct form only_32[] = {
    {"inc", "42"},
    {"load absolute", "8b 15 00 11 00 10"},
    {"jmp absolute", "ff 25 00 11 00 10"},
    {"call absolute", "ff 15 00 11 00 10"},
    {"jmp through GOT", "ff a0 00 00 00 00"},
    {"call through GOT", "ff 90 00 00 00 00"},
    {0},
};

struct child {
    pid_t pid;
    uint8_t *arena;
    struct registers first;
};

struct ending {
    int signal;
    struct registers registers;
    uint8_t word[16], stack[8];
};

static int start_child(void **state)
{
    static struct child child;
    child.arena = mmap((void *)ARENA, ARENA_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                       MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (child.arena == MAP_FAILED || (child.pid = fork()) < 0)
        return -1;
    if (!child.pid) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        _exit(raise(SIGSTOP));
    }
    *state = &child;
    waitpid(child.pid, NULL, 0);
    ptrace(PTRACE_SETOPTIONS, child.pid, NULL, PTRACE_O_EXITKILL);
    return registers_get(child.pid, &child.first) ? 0 : -1;
}

static int end_child(void **state)
{
    const struct child *child = *state;
    kill(child->pid, SIGKILL);
    return waitpid(child->pid, NULL, 0) == child->pid ? 0 : -1;
}

struct trial {
    struct child *child;
    const struct form *form;
    int bits;
    uint64_t flags, count, accumulator;
    struct sample sample;
    struct displaced displaced;
};

static void prepare(struct trial *trial, address_t pc)
{
    uint8_t *arena = trial->child->arena;
    uint64_t callee = CALLEE;
    memset(arena, 0xcc, ARENA_SIZE);
    memcpy(arena + (SAMPLE_AT - ARENA), trial->sample.page, trial->sample.code.size);
    memcpy(arena + (SLOT - ARENA), trial->displaced.code, trial->displaced.size);
    memcpy(arena + (WORD - ARENA), &callee, sizeof callee);
    for (size_t i = 0; i < STACK_WORDS; i++, callee++)
        memcpy(arena + (STACK - ARENA) + i * sizeof callee, &callee, sizeof callee);

    struct registers registers = trial->child->first;
    x86_registers *r = x86_edit(&registers);
    r->cs = trial->bits == 64 ? 0x33 : 0x23;
    r->ds = r->es = r->ss;
    r->orig_rax = UINT64_MAX;
    r->eflags = (r->eflags & ~(uint64_t)ARITHMETIC_FLAGS) | trial->flags;
    r->rax = trial->accumulator;
    r->rdi = r->r12 = WORD;
    r->rbx = r->r11 = CALLEE;
    r->rcx = trial->count;
    r->rdx = r->rbp = r->r8 = r->rsi = 2;
    registers_move(&registers, pc, STACK);
    assert_true(registers_set(trial->child->pid, &registers));
}

static int run(const struct trial *trial, enum __ptrace_request how, struct registers *registers)
{
    int status;
    assert_int_equal(ptrace(how, trial->child->pid, NULL, NULL), 0);
    assert_int_equal(waitpid(trial->child->pid, &status, 0), trial->child->pid);
    assert_true(registers_get(trial->child->pid, registers));
    return WSTOPSIG(status);
}

/* Does what the engine does for a signal. Returns false outside the displaced code. */
static bool leave_slot(const struct trial *trial, struct registers *registers)
{
    address_t offset = registers_pc(registers) - SLOT;
    if (offset >= DISPLACED_MAX)
        return false;
    for (size_t i = 0; i < trial->displaced.mark_count; i++) {
        const struct displaced_mark *mark = &trial->displaced.marks[i];
        if (mark->offset == offset) {
            registers_move(registers, mark->pc, registers_stack(registers) + mark->pushed);
            return true;
        }
    }
    fail_msg("%s: no mark at offset %d", trial->form->name, (int)offset);
    return false;
}

static struct ending finish(const struct trial *trial)
{
    struct ending ending;
    ending.signal = run(trial, PTRACE_CONT, &ending.registers);
    leave_slot(trial, &ending.registers);
    x86_registers *r = x86_edit(&ending.registers);
    if (trial->displaced.is_syscall) /* the instruction's own scratch registers */
        r->rcx = r->r11 = 0;
    memcpy(ending.word, trial->child->arena + (WORD - ARENA), sizeof ending.word);
    memcpy(ending.stack, trial->child->arena + (r->rsp - ARENA), sizeof ending.stack);
    return ending;
}

static void expect_ending(const struct trial *trial, const struct ending *wanted, const char *how)
{
    struct ending got = finish(trial);
    const x86_registers *a = x86_view(&got.registers), *b = x86_view(&wanted->registers);
    if (got.signal != wanted->signal || a->rip != b->rip ||
        registers_hash(&got.registers) != registers_hash(&wanted->registers) ||
        (a->eflags ^ b->eflags) & ARITHMETIC_FLAGS ||
        memcmp(got.word, wanted->word, sizeof got.word) != 0 ||
        memcmp(got.stack, wanted->stack, sizeof got.stack) != 0)
        fail_msg("%s in %d bits, %s: signal %d at %#llx, not %d at %#llx, or other values",
                 trial->form->name, trial->bits, how, got.signal, a->rip, wanted->signal, b->rip);
}

static void compare(struct trial *trial)
{
    const struct displaced *displaced = &trial->displaced;
    prepare(trial, SAMPLE_AT);
    struct ending wanted = finish(trial);
    prepare(trial, displaced->jump_to ? displaced->jump_to : SLOT);
    expect_ending(trial, &wanted, "displaced");

    for (int steps = 1; !displaced->jump_to; steps++) {
        struct registers registers;
        prepare(trial, SLOT);
        for (int step = 0; step < steps; step++)
            if (run(trial, PTRACE_SINGLESTEP, &registers) != SIGTRAP)
                return;
        if (!leave_slot(trial, &registers))
            return;
        registers_set(trial->child->pid, &registers);
        expect_ending(trial, &wanted, "interrupted");
    }
}

static enum displace_result displace(int bits, const char *hex, address_t slot, struct trial *trial)
{
    const struct abi *abi = abi_of_bits(bits);
    return abi->displace(abi, sample_load(&trial->sample, hex), slot, &trial->displaced);
}

static void try_forms(struct child *child, int bits, const struct form *forms, uint64_t accumulator)
{
    struct trial trial = {.child = child, .bits = bits, .accumulator = accumulator};
    for (trial.form = forms; trial.form->name; trial.form++) {
        if (displace(bits, trial.form->hex, SLOT, &trial) != DISPLACE_DONE)
            fail_msg("%s is refused in %d bits", trial.form->name, bits);
        for (trial.count = 0; trial.count < 3; trial.count++)
            for (trial.flags = 0; trial.flags <= ARITHMETIC_FLAGS; trial.flags += ARITHMETIC_FLAGS)
                compare(&trial);
    }
}

TEST(forms_of_64_bits_run_alike)
{
    try_forms(*state, 64, common, WORD);
    try_forms(*state, 64, only_64, WORD);
}

TEST(forms_of_32_bits_run_alike)
{
    try_forms(*state, 32, common, WORD);
    try_forms(*state, 32, only_32, WORD);
}

TEST(system_calls_run_alike)
{
    enum { GETPID_64 = 39, GETPID_32 = 20 };
    try_forms(*state, 64, (const struct form[]){{"syscall", "0f 05"}, {0}}, GETPID_64);
    try_forms(*state, 32, (const struct form[]){{"int 0x80", "cd 80"}, {0}}, GETPID_32);
}

/* Where the processor lacks these, both runs end in SIGILL. */
TEST(optional_instructions_run_alike)
{
    static const struct form forms[] = {
        {"vex rip", "c5 f9 2e 05 f8 00 00 00"},
        {"evex rip", "62 f1 fd 08 2e 05 f6 00 00 00"},
        {0},
    };
    try_forms(*state, 64, forms, WORD);
}

/* A transaction cannot be stepped through. */
TEST(xbegin_keeps_both_of_its_ways)
{
    struct trial trial;
    assert_int_equal(displace(64, "c7 f8 00 03 00 00", SLOT, &trial), DISPLACE_DONE);
    assert_memory_equal(trial.displaced.code, "\xc7\xf8\x05\0\0\0\xe9", 7);
    assert_int_equal(trial.displaced.marks[1].pc, SAMPLE_AT + 6);
    assert_int_equal(trial.displaced.marks[2].pc, SAMPLE_AT + 0x306);
    assert_int_equal(trial.displaced.marks[2].offset, 11);
}

TEST(what_needs_no_code_or_needs_care_is_told)
{
    static const struct {
        int bits;
        const char *hex;
        address_t jump_to, jump_through;
        bool is_call, is_syscall;
    } cases[] = {
        {64, "f3 0f 1e fa", .jump_to = SAMPLE_AT + 4},
        {64, "eb 10", .jump_to = SAMPLE_AT + 0x12},
        {64, "ff 25 fa 00 00 00", .jump_through = WORD},
        {32, "ff 25 00 11 00 10", .jump_through = WORD},
        {32, .hex = "ff a3 0c 00 00 00"},
        {64, .hex = "64 ff 24 25 10 00 00 00"},
        {64, "ff d0", .is_call = true},
        {64, "0f 05", .is_syscall = true},
        {32, "cd 80", .is_syscall = true},
    };
    struct trial trial;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(displace(cases[i].bits, cases[i].hex, SLOT, &trial), DISPLACE_DONE);
        assert_int_equal(trial.displaced.jump_to, cases[i].jump_to);
        assert_int_equal(trial.displaced.jump_through, cases[i].jump_through);
        assert_int_equal(trial.displaced.is_call, cases[i].is_call);
        assert_int_equal(trial.displaced.is_syscall, cases[i].is_syscall);
    }
}

static void expect_refusals(int bits, const struct form *forms)
{
    struct trial trial;
    for (; forms->name; forms++)
        if (displace(bits, forms->hex, SLOT, &trial) != DISPLACE_REFUSED)
            fail_msg("%s is not refused in %d bits", forms->name, bits);
}

TEST(the_rest_is_refused)
{
    static const struct form both[] = {
        {"nothing", ""},
        {"cut short", "e8 00 03"},
        {"invalid", "ff ff"},
        {"int3", "cc"},
        {"sysenter", "0f 34"},
        {"far call", "ff 18"},
        {"far jmp", "ff 28"},
        {"far ret", "cb"},
        {"16-bit jmp", "66 e9 00 03 00 00"},
        {"16-bit je", "66 0f 84 00 03 00 00"},
        {"16-bit call", "66 e8 00 03 00 00"},
        {"16-bit indirect call", "66 ff d0"},
        {"call of the stack pointer", "ff d4"},
        {"call through what the push overwrites", "ff 54 24 fc"},
        {"call whose offset would overflow", "ff 94 24 fc ff ff 7f"},
        {"call that would grow too long", "3e 3e 3e 3e 3e 3e 3e 3e 3e 3e ff 14 24"},
        {0},
    };
    expect_refusals(64, both);
    expect_refusals(32, both);
    expect_refusals(64, (const struct form[]){{"eip operand", "67 8b 05 00 01 00 00"}, {0}});
    expect_refusals(32, (const struct form[]){{"direct far call", "9a 00 10 00 10 23 00"},
                                              {"jmp to 0", "e9 fb ef ff ef"},
                                              {0}});
}

TEST(only_64_bits_can_be_out_of_reach)
{
    static const char *const forms[] = {"55", "74 10", "e8 00 03 00 00"};
    const address_t far = SAMPLE_AT + UINT64_C(0x90000000);
    struct trial trial;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_int_equal(displace(64, forms[i], far, &trial), DISPLACE_TOO_FAR);
        assert_int_equal(displace(32, forms[i], far, &trial), DISPLACE_DONE);
    }
    assert_int_equal(displace(64, "48 8d 05 00 00 00 80", SLOT, &trial), DISPLACE_TOO_FAR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forms_of_64_bits_run_alike),
        cmocka_unit_test(forms_of_32_bits_run_alike),
        cmocka_unit_test(system_calls_run_alike),
        cmocka_unit_test(optional_instructions_run_alike),
        cmocka_unit_test(xbegin_keeps_both_of_its_ways),
        cmocka_unit_test(what_needs_no_code_or_needs_care_is_told),
        cmocka_unit_test(the_rest_is_refused),
        cmocka_unit_test(only_64_bits_can_be_out_of_reach),
    };
    return cmocka_run_group_tests(tests, start_child, end_child);
}
