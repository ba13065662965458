/* What can be learnt of a sleeping thread without waking it. */
#pragma once

#include "sysdeps/abi.h"

struct sleeper {
    struct syscall_registers call; /* its number is negative in a page fault or a stop */
    address_t stack, pc;
    uint64_t switches; /* how often it has left a processor */
    char state;        /* as ps shows it */
};

/* False if the thread runs, or is gone. */
bool sleeper_read(pid_t tid, struct sleeper *sleeper);

/* Is it the same call, or one just like it? The kernel gives a restarted call another number. */
bool sleeper_is_alike(const struct sleeper *a, const struct sleeper *b);

/* Has the thread not run since `earlier` was read? */
bool sleeper_is_unchanged(pid_t tid, const struct sleeper *earlier);

/* Would the call go on after a ptrace stop as if nothing had happened, its timeout included? */
bool sleeper_ignores_stops(const struct sleeper *sleeper, const struct abi *abi);

/* Finds the thread pointer of a 64-bit thread of glibc; else 0. */
address_t sleeper_thread_pointer(pid_t tid, struct memory_reader *memory);

enum { THREAD_NAME_SIZE = 16 };

bool thread_read_name(pid_t tid, char name[THREAD_NAME_SIZE]);

/* Our id for the thread that process `pid` knows as `own_id`, in its PID namespace; or 0. */
pid_t thread_find(pid_t pid, pid_t own_id);
