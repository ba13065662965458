/* What a thread's seccomp filters would say to a system call. */
#pragma once

#include "base/vector.h"
#include "sysdeps/abi.h"

#include <linux/filter.h>

typedef VECTOR(struct sock_filter) seccomp_program;
typedef VECTOR(seccomp_program) seccomp_filters;

/* Of a stopped thread. Needs CAP_SYS_ADMIN, and that we have no filter ourselves. */
bool seccomp_filters_read(pid_t tid, seccomp_filters *filters);
void seccomp_filters_free(seccomp_filters *filters);

struct seccomp_question {
    const char *name;
    unsigned known; /* a bit for each argument; the others may have any value */
    uint64_t arguments[SYSCALL_ARGUMENTS];
};

/* Do all filters let the call run, whatever is not known? With `may_trace`, one may also stop it
 * for the tracer. */
bool seccomp_filters_allow(const seccomp_filters *filters, const struct abi *abi,
                           const struct seccomp_question *question, bool may_trace);
