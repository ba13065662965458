/* A kernel whose threads do as a script says. It answers ptrace() and waitpid(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* No real thread can have these ids, so /proc knows none of them. */
enum { FIRST_TID = 5000000, THREADS = 8 };

void kernel_reset(void);

/* Each has a thread stop or end. waitpid() tells of them in the order of these calls. */
void kernel_signal(pid_t tid, int signal);
void kernel_first_stop(pid_t tid);
void kernel_group_stop(pid_t tid);
void kernel_clone(pid_t parent, pid_t child, uint64_t flags);
void kernel_exec(pid_t leader, pid_t former);
void kernel_end(pid_t tid, int status);

/* Adds to the log, which also has each request that lets a thread go on, as in "cont 1; detach 2".
 * Threads are numbered from FIRST_TID. */
void kernel_note(const char *what, pid_t tid);

/* Returns the log, and starts it anew. */
const char *kernel_take_log(void);
