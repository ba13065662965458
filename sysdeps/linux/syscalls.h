/* System calls by name, and filters that pick some out. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "sysdeps/abi.h"

enum { SYSCALL_NUMBERS = 600 }; /* no call with a name has a higher one */

/* From malloc; "SYS_999" for a call that has no name. */
char *syscall_name(const struct abi *abi, long number);

/* Negative if the ABI has no such call. */
long syscall_number(const struct abi *abi, const char *name);

/* Does this call make a thread or a process? */
bool syscall_is_clone(const struct abi *abi, long number);

/* Is the name among `patterns`, which are names and globs? */
bool syscall_matches(const string_list *patterns, const char *name);

/* Refuses a pattern that matches no call of any ABI. */
struct error *syscall_check_patterns(const string_list *patterns);

/* Makes the matching calls of this process, and of all that it starts, stop for its tracer. This
 * cannot be undone, and without a tracer they fail with ENOSYS. */
struct error *syscall_filter_install(const string_list *patterns);
