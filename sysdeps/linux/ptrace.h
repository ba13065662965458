/* Requests to traced threads. One that has been killed meanwhile fails them quietly, and its end
 * arrives as a stop. */
#pragma once

#include "base/error.h"
#include "sysdeps/abi.h"
#include "sysdeps/stops.h"

#include <signal.h>

/* Returns 0 or an errno value. The thread runs on; all threads and processes that it makes are
 * traced too. */
int ptrace_seize(pid_t tid, bool with_seccomp);

/* Says why ptrace_seize() failed with `number`, and what to do about it. */
struct error *ptrace_explain_refusal(pid_t pid, int number);

bool ptrace_interrupt(pid_t tid);
void ptrace_resume(pid_t tid, int signal, bool until_syscall);
void ptrace_listen(pid_t tid);
void ptrace_detach(pid_t tid, int signal);

/* At STOP_CLONE the new thread, at STOP_EXEC the thread's former id; 0 on failure. */
pid_t ptrace_event_thread(pid_t tid);

bool ptrace_get_signal(pid_t tid, siginfo_t *info);
void ptrace_set_signal(pid_t tid, const siginfo_t *info);

/* The thread's blocked signals; bit 0 is signal 1. */
bool ptrace_get_mask(pid_t tid, uint64_t *mask);
void ptrace_set_mask(pid_t tid, uint64_t mask);
void ptrace_unblock(pid_t tid, int signal);

/* The stop that a thread is at, whether or not it has been waited for; false if it is running. */
bool ptrace_current_stop(pid_t tid, struct stop *stop);

/* Has the thread hit a breakpoint without having stopped for it yet? */
bool ptrace_trap_is_pending(pid_t tid);

struct syscall_stop {
    const struct abi *abi; /* of the call, which may differ from the program's; or NULL */
    bool is_exit;
    struct syscall_registers call; /* the result at exit, the rest at entry */
    address_t pc, stack;
};

bool ptrace_get_syscall(pid_t tid, struct syscall_stop *stop);

/* At STOP_CLONE: the CLONE_* flags of the call. */
uint64_t ptrace_clone_flags(pid_t tid, const struct abi *abi, struct memory_reader *memory);

/* Lets the thread's system calls pass its seccomp filters, or ends that. Needs CAP_SYS_ADMIN. */
bool ptrace_suspend_seccomp(pid_t tid, bool with_seccomp, bool suspend);

/* Has a thread that is at STOP_SIGNAL, with all but faults blocked, run one instruction without
 * that signal. It ends at another STOP_SIGNAL, which `info` describes. Returns false like
 * ptrace_run_syscall(). */
bool ptrace_step(struct stop_queue *queue, pid_t tid, siginfo_t *info);

struct remote_syscall {
    const struct abi *abi;
    address_t gadget; /* of any system call instruction */
    const char *name;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    int64_t result;
    bool group_stopped; /* job control stopped the process meanwhile */
};

/* Has a thread make a system call. It must be at STOP_INTERRUPT, STOP_GROUP or a STOP_SIGNAL whose
 * signal is not to be delivered, and ends at one of the first two, as it was. Returns false if it
 * has died or been replaced by an exec instead, which is then in the queue. */
bool ptrace_run_syscall(struct stop_queue *queue, pid_t tid, struct remote_syscall *call);
