#include "sysdeps/seccomp_filters.h"
#include "sysdeps/syscalls.h"
#include "unit.h"

#include <linux/seccomp.h>

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define UNLESS(value, skip) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)(value), 0, skip)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define PROGRAM(code) ((seccomp_program){code, COUNT_OF(code), COUNT_OF(code)})

/* A `first` argument below 0 is not known. */
static bool allows(seccomp_program program, const char *name, int first, bool may_trace)
{
    struct seccomp_question question = {name, first >= 0, {(uint64_t)first}};
    return seccomp_filters_allow(&(seccomp_filters){&program, 1, 1}, abi_all[0], &question,
                                 may_trace);
}

TEST(by_architecture_and_number)
{
    struct sock_filter code[] = {LOAD(arch),    UNLESS(abi_all[0]->audit_arch, 3),
                                 LOAD(nr),      UNLESS(syscall_number(abi_all[0], "mmap"), 1),
                                 RETURN(ALLOW), RETURN(KILL_PROCESS)};
    assert_true(allows(PROGRAM(code), "mmap", -1, false));
    assert_false(allows(PROGRAM(code), "munmap", -1, false));
}

TEST(an_unknown_argument_must_be_allowed_whatever_it_is)
{
    struct sock_filter some[] = {LOAD(args[0]), UNLESS(7, 1), RETURN(ERRNO), RETURN(ALLOW)};
    assert_true(allows(PROGRAM(some), "close", 6, false));
    assert_false(allows(PROGRAM(some), "close", 7, false));
    assert_false(allows(PROGRAM(some), "close", -1, false));
    struct sock_filter all[] = {LOAD(args[0]), UNLESS(7, 1), RETURN(LOG), RETURN(ALLOW)};
    assert_true(allows(PROGRAM(all), "close", -1, false));
}

TEST(the_place_of_the_call_is_never_known)
{
    struct sock_filter code[] = {LOAD(instruction_pointer), UNLESS(0, 1), RETURN(ALLOW),
                                 RETURN(TRAP)};
    assert_false(allows(PROGRAM(code), "close", 0, false));
}

TEST(masks_and_scratch_words)
{
    struct sock_filter code[] = {LOAD(args[0]),
                                 BPF_STMT(BPF_ST, 3),
                                 LOAD(nr),
                                 BPF_STMT(BPF_LD | BPF_MEM, 3),
                                 BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 4),
                                 UNLESS(4, 1),
                                 RETURN(KILL_PROCESS),
                                 RETURN(ALLOW)};
    assert_true(allows(PROGRAM(code), "close", 3, false));
    assert_false(allows(PROGRAM(code), "close", 5, false));
}

TEST(a_stop_for_the_tracer_is_allowed_only_if_asked_for)
{
    struct sock_filter code[] = {RETURN(TRACE)};
    assert_true(allows(PROGRAM(code), "close", 0, true));
    assert_false(allows(PROGRAM(code), "close", 0, false));
}

TEST(every_filter_must_agree)
{
    struct sock_filter yes[] = {RETURN(ALLOW)}, no[] = {RETURN(USER_NOTIF)};
    seccomp_program programs[] = {PROGRAM(yes), PROGRAM(no)};
    assert_false(seccomp_filters_allow(&(seccomp_filters){programs, 2, 2}, abi_all[0],
                                       &(struct seccomp_question){.name = "close"}, true));
}

TEST(too_many_paths_are_a_refusal)
{
    struct sock_filter code[100] = {LOAD(args[0])};
    for (size_t i = 1; i < COUNT_OF(code); i++)
        code[i] = (struct sock_filter)UNLESS(i, 0);
    code[COUNT_OF(code) - 1] = (struct sock_filter)RETURN(ALLOW);
    assert_true(allows(PROGRAM(code), "close", 1, false));
    assert_false(allows(PROGRAM(code), "close", -1, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_architecture_and_number),
        cmocka_unit_test(an_unknown_argument_must_be_allowed_whatever_it_is),
        cmocka_unit_test(the_place_of_the_call_is_never_known),
        cmocka_unit_test(masks_and_scratch_words),
        cmocka_unit_test(a_stop_for_the_tracer_is_allowed_only_if_asked_for),
        cmocka_unit_test(every_filter_must_agree),
        cmocka_unit_test(too_many_paths_are_a_refusal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
