/* What /proc says about a process. A thread's id serves as well as its process's. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <sys/types.h>

struct mapping {
    address_t start, end;
    uint64_t offset, inode;
    bool readable, writable, executable, shared;
    bool deleted;
    const char *path; /* without " (deleted)"; "" for anonymous memory */
};

struct mappings {
    VECTOR(struct mapping) all; /* by address */
    char *text;
};

bool proc_read_mappings(pid_t pid, struct mappings *mappings);

/* The same from an open /proc/PID/maps. */
bool proc_reread_mappings(int fd, struct mappings *mappings);

const struct mapping *mappings_find(const struct mappings *mappings, address_t address);
void mappings_free(struct mappings *mappings);

/* The start of the free range of `size` bytes that is nearest to `near`, and that neither the heap
 * nor the stack will want; 0 if there is none. */
address_t mappings_find_gap(const struct mappings *mappings, address_t near, size_t size);

/* Cuts off the mark that the kernel adds to the path of a deleted file, if it is there. */
bool path_strip_deleted(char *path);

/* For when that is too far, as from a large program at a low address: the highest free range
 * between `lowest` and `highest`, even if the heap may one day want it, since malloc then turns to
 * mmap. */
address_t mappings_find_high_gap(const struct mappings *mappings, address_t lowest,
                                 address_t highest, size_t size);

/* The lowest free range from `lowest` on that is aligned to its `size`, and that the stack will not
 * want; 0 if there is none. The heap is left some room. */
address_t mappings_next_gap(const struct mappings *mappings, address_t lowest, size_t size);

/* The start of the first free range of `size` bytes that follows a mapping from `address` on; 0 if
 * there is none, or the heap or the stack may want it. */
address_t mappings_gap_above(const struct mappings *mappings, address_t address, size_t size);

/* Refuses a /proc that is missing, or in which our process ids mean other processes. */
struct error *proc_check(void);

/* Opens /proc/PID/NAME, close-on-exec. */
int proc_open(pid_t pid, const char *name, int flags);

/* The start of /proc/PID/NAME, with a NUL after it. Returns its size, or -1. Does not allocate. */
ssize_t proc_read(pid_t pid, const char *name, char *text, size_t room);

struct proc_status {
    char state;
    pid_t process, parent, tracer;
    pid_t own_id;      /* in the thread's own PID namespace */
    uint64_t switches; /* how often it has left a processor */
    uid_t user, effective_user;
    uint64_t capabilities; /* effective */
    uint64_t caught;       /* signals with a handler; bit 0 is signal 1 */
    uint64_t ignored;      /* by request, not by default */
    int seccomp_mode;
    int seccomp_filters; /* -1 if the kernel does not tell */
    bool shadow_stack;
    bool has_memory; /* else it is ending, or a kernel thread */
};

/* Does not allocate, unless the process is in thousands of groups. */
bool proc_read_status(pid_t pid, struct proc_status *status);

typedef VECTOR(pid_t) pid_list;

bool proc_list_processes(pid_list *processes);
bool proc_list_threads(pid_t pid, pid_list *threads);

bool proc_shares_memory(pid_t a, pid_t b);

/* Has the thread made a process that has its memory? */
bool proc_has_vfork_child(pid_t tid);

/* The processes that have the memory of thread `tid`, by vfork or CLONE_VM; its own too. */
void proc_list_sharers(pid_t tid, pid_list *processes);

/* The value of an AT_* entry of the auxiliary vector, or 0. */
uint64_t proc_auxiliary_value(pid_t pid, size_t word_size, uint64_t type);

/* The number of the system call that the thread is asleep in, or -1. */
long proc_sleeping_syscall(pid_t tid);

/* How long the thread has run outside the kernel, to the nearest tick; 0 if it is gone. */
uint64_t proc_user_time_ns(pid_t tid);
