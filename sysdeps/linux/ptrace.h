/* Requests to traced threads. One that has been killed meanwhile fails them quietly, and its end
 * arrives as a stop. */
#pragma once

#include "base/error.h"
#include "sysdeps/abi.h"
#include "sysdeps/stops.h"

#include <signal.h>

/* Refuses a kernel before Linux 4.18. */
struct error *ptrace_check_kernel(void);

/* Returns 0 or an errno value. The thread runs on; all threads and processes that it makes are
 * traced too. */
int ptrace_seize(pid_t tid, bool with_seccomp);

/* Says why ptrace_seize() failed with `number`, and what to do about it. */
struct error *ptrace_explain_refusal(pid_t pid, int number);

bool ptrace_interrupt(pid_t tid);
void ptrace_resume(pid_t tid, int signal, bool until_syscall);
void ptrace_step(pid_t tid, int signal);
void ptrace_listen(pid_t tid);
void ptrace_detach(pid_t tid, int signal);

/* At STOP_CLONE the new thread, at STOP_EXEC the thread's former id; 0 on failure. */
pid_t ptrace_event_thread(pid_t tid);

bool ptrace_get_signal(pid_t tid, siginfo_t *info);
void ptrace_set_signal(pid_t tid, const siginfo_t *info);

/* All signals but those that an instruction causes, whose handlers the kernel would reset. */
#define ASYNCHRONOUS_SIGNALS                                                                       \
    (~(UINT64_C(1) << (SIGTRAP - 1) | UINT64_C(1) << (SIGSEGV - 1) | UINT64_C(1) << (SIGBUS - 1) | \
       UINT64_C(1) << (SIGILL - 1) | UINT64_C(1) << (SIGFPE - 1)))

/* The thread's blocked signals; bit 0 is signal 1. */
bool ptrace_get_mask(pid_t tid, uint64_t *mask);
void ptrace_set_mask(pid_t tid, uint64_t mask);
void ptrace_unblock(pid_t tid, int signal);

/* The stop that a thread is at, whether or not it has been waited for; false if it is running. */
bool ptrace_current_stop(pid_t tid, struct stop *stop);

/* Has the thread hit a breakpoint, or an invalid opcode, without having stopped for it yet? */
bool ptrace_trap_is_pending(pid_t tid);

struct syscall_stop {
    const struct abi *abi; /* of the call, which may differ from the program's; or NULL */
    bool is_exit;
    struct syscall_registers call; /* the result at exit, the rest at entry */
    address_t pc, stack;
};

/* `has_entered` says that the thread's last stop was the entry of a call. Before Linux 5.3 only the
 * tracer can know that. */
bool ptrace_get_syscall(pid_t tid, bool has_entered, struct syscall_stop *stop);

/* Writes where /proc/PID/mem may not, a word at a time. */
bool ptrace_write(pid_t tid, address_t to, const void *from, size_t size);

/* At STOP_CLONE: the CLONE_* flags of the call. */
uint64_t ptrace_clone_flags(pid_t tid, const struct abi *abi, struct memory_reader *memory);

/* Lets the thread's system calls pass its seccomp filters, or ends that. Needs CAP_SYS_ADMIN. */
bool ptrace_suspend_seccomp(pid_t tid, bool with_seccomp, bool suspend);
