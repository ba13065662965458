#include "sysdeps/syscalls.h"

#include "base/nearest.h"

#include <errno.h>
#include <fnmatch.h>
#include <seccomp.h>
#include <string.h>

enum { FIRST_RECENT = 451 };

/* Calls that an older libseccomp cannot name. These numbers are the same in every ABI. */
static const char *const recent[] = {
    "cachestat",         "fchmodat2",         "map_shadow_stack", "futex_wake",
    "futex_wait",        "futex_requeue",     "statmount",        "listmount",
    "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules", "mseal",
    "setxattrat",        "getxattrat",        "listxattrat",      "removexattrat",
    "open_tree_attr",    "file_getattr",      "file_setattr",
};

char *syscall_name(const struct abi *abi, long number)
{
    if (number >= FIRST_RECENT && number < FIRST_RECENT + (long)COUNT_OF(recent))
        return alloc_string(recent[number - FIRST_RECENT]);
    char *name = number >= 0 && number < SYSCALL_NUMBERS
                     ? seccomp_syscall_resolve_num_arch(abi->audit_arch, (int)number)
                     : NULL;
    return name ? name : alloc_format("SYS_%ld", number);
}

/* Where socketcall() can stand for a call, libseccomp hides the call's own number. These are the
 * ones that we ask for by name. */
static const struct {
    const char *name;
    long number;
} multiplexed[] = {{"recvmmsg", 337}, {"sendmmsg", 345},   {"connect", 362},
                   {"accept4", 364},  {"getsockopt", 365}, {"sendto", 369},
                   {"sendmsg", 370},  {"recvfrom", 371},   {"recvmsg", 372}};

long syscall_number(const struct abi *abi, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(recent); i++)
        if (!strcmp(name, recent[i]))
            return FIRST_RECENT + (long)i;
    for (size_t i = 0; abi->audit_arch == SCMP_ARCH_X86 && i < COUNT_OF(multiplexed); i++)
        if (!strcmp(name, multiplexed[i].name))
            return multiplexed[i].number;
    return seccomp_syscall_resolve_name_arch(abi->audit_arch, name);
}

bool syscall_is_clone(const struct abi *abi, long number)
{
    static const char *const names[] = {"clone", "clone3", "fork", "vfork"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (syscall_number(abi, names[i]) == number)
            return true;
    return false;
}

bool syscall_matches(const string_list *patterns, const char *name)
{
    VECTOR_EACH (pattern, patterns)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return false;
}

typedef VECTOR(long) number_list;

/* Names are looked up directly: naming every number takes libseccomp a millisecond. */
static void find_numbers(const struct abi *abi, const char *pattern, number_list *numbers)
{
    long known = syscall_number(abi, pattern);
    if (known >= 0) {
        VECTOR_PUSH(numbers, known);
        return;
    }
    if (!strncmp(pattern, "SYS_", 4) && pattern[4] &&
        !pattern[4 + strspn(pattern + 4, "0123456789")]) {
        VECTOR_PUSH(numbers, strtol(pattern + 4, NULL, 10));
        return;
    }
    for (long number = 0; number < SYSCALL_NUMBERS; number++) {
        char *name = syscall_name(abi, number);
        if (fnmatch(pattern, name, 0) == 0)
            VECTOR_PUSH(numbers, number);
        free(name);
    }
}

static struct error *refuse_pattern(const char *pattern)
{
    struct nearest nearest;
    nearest_init(&nearest, pattern, strlen(pattern));
    for (long number = 0; number < SYSCALL_NUMBERS; number++) {
        char *name = syscall_name(abi_all[0], number);
        nearest_offer(&nearest, name, NULL);
        free(name);
    }
    char *question = nearest_finish(&nearest);
    struct error *error = error_new("--syscalls: no system call is called '%s'%s", pattern,
                                    *question ? question : "; see syscalls(2)");
    free(question);
    return error;
}

struct error *syscall_check_patterns(const string_list *patterns)
{
    VECTOR_EACH (pattern, patterns) {
        number_list numbers = {0};
        for (const struct abi *const *abi = abi_all; *abi && !numbers.count; abi++)
            find_numbers(*abi, *pattern, &numbers);
        size_t count = numbers.count;
        VECTOR_FREE(&numbers);
        if (!count)
            return refuse_pattern(*pattern);
    }
    return NULL;
}

/* libseccomp takes the native number, and finds the other ABIs' by its name. A call that it cannot
 * name has the same number everywhere, but can be added only to a filter for the native ABI. */
static int add_rules(scmp_filter_ctx filter, const struct abi *abi, const string_list *patterns)
{
    number_list numbers = {0};
    VECTOR_EACH (pattern, patterns)
        find_numbers(abi, *pattern, &numbers);
    int status = 0;
    VECTOR_EACH (number, &numbers) {
        char *name = syscall_name(abi, *number);
        int native = seccomp_syscall_resolve_name(name);
        free(name);
        if (native == __NR_SCMP_ERROR && abi != abi_all[0])
            continue;
        status = seccomp_rule_add(filter, SCMP_ACT_TRACE(0),
                                  native == __NR_SCMP_ERROR ? (int)*number : native, 0);
        if (status)
            break;
    }
    VECTOR_FREE(&numbers);
    return status;
}

static scmp_filter_ctx new_filter(const struct abi *abi)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    if (!filter)
        return NULL;
    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW);
    if (abi != abi_all[0]) {
        seccomp_arch_add(filter, abi->audit_arch);
        seccomp_arch_remove(filter, SCMP_ARCH_NATIVE);
    }
    return filter;
}

static int load(scmp_filter_ctx filter)
{
    /* Unasked, the kernel would turn on a costly defence against speculation. */
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
    /* no_new_privs disarms setuid programs, so it is set only if the kernel insists. */
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 0);
    if (seccomp_load(filter) == 0)
        return 0;
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, 1);
    return seccomp_load(filter);
}

struct error *syscall_filter_install(const string_list *patterns)
{
    scmp_filter_ctx all = new_filter(abi_all[0]);
    int status = all ? add_rules(all, abi_all[0], patterns) : -ENOMEM;
    for (const struct abi *const *abi = abi_all + 1; *abi && !status; abi++) {
        scmp_filter_ctx part = new_filter(*abi);
        status = part ? add_rules(part, *abi, patterns) : -ENOMEM;
        if (status || (status = seccomp_merge(all, part)))
            seccomp_release(part);
    }
    if (!status)
        status = load(all);
    seccomp_release(all);
    if (status)
        return error_new("cannot install a seccomp filter (%s); try --no-seccomp",
                         strerror(-status));
    return NULL;
}
