/* What one --inject option asks for. */
#pragma once

#include "base/vector.h"

struct inject_rule {
    const char *name; /* a glob */
    bool only_syscalls;

    int error; /* or 0 */
    bool has_result;
    uint64_t result;
    uint64_t delay_ns; /* if it is not 0, the call runs */

    uint64_t first, step; /* which calls, counted from 1; a step of 0 means only the first */

    /* What the trace has met. A name that a selected function has is no system call's. */
    bool names_function;
    uint64_t calls;
};

typedef VECTOR(struct inject_rule) inject_rule_list;
