#include "kernel.h"

#include "sysdeps/ptrace.h"
#include "unit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

struct thread {
    enum { RUNS, STOPPED, GONE } state;
    int status;
    uint64_t clone_flags;
    pid_t message;
    unsigned untold; /* its place among the stops that waitpid() has not told, or 0 */
};

static struct thread threads[THREADS];
static unsigned stops;
static char notes[1024];

static struct thread *thread_of(pid_t tid)
{
    assert_in_range(tid, FIRST_TID, FIRST_TID + THREADS - 1);
    return &threads[tid - FIRST_TID];
}

void kernel_reset(void)
{
    memset(threads, 0, sizeof threads);
    notes[0] = 0;
}

static void stop(pid_t tid, int signal, int event, pid_t message)
{
    struct thread *thread = thread_of(tid);
    assert_int_not_equal(thread->state, STOPPED);
    thread->state = STOPPED;
    thread->status = W_STOPCODE(signal) | event << 16;
    thread->message = message;
    thread->untold = ++stops;
}

void kernel_signal(pid_t tid, int signal)
{
    stop(tid, signal, 0, 0);
}

void kernel_first_stop(pid_t tid)
{
    stop(tid, SIGTRAP, PTRACE_EVENT_STOP, 0);
}

void kernel_group_stop(pid_t tid)
{
    stop(tid, SIGSTOP, PTRACE_EVENT_STOP, 0);
}

void kernel_clone(pid_t parent, pid_t child, uint64_t flags)
{
    stop(parent, SIGTRAP, PTRACE_EVENT_CLONE, child);
    thread_of(parent)->clone_flags = flags;
}

/* Of a former id, no end is told. */
void kernel_exec(pid_t leader, pid_t former)
{
    *thread_of(former) = *thread_of(leader) = (struct thread){.state = GONE};
    stop(leader, SIGTRAP, PTRACE_EVENT_EXEC, former);
}

void kernel_end(pid_t tid, int status)
{
    *thread_of(tid) = (struct thread){.state = GONE, .status = status, .untold = ++stops};
}

void kernel_note(const char *what, pid_t tid)
{
    size_t used = strlen(notes);
    snprintf(notes + used, sizeof notes - used, "%s%s %d", used ? "; " : "", what, tid - FIRST_TID);
}

const char *kernel_take_log(void)
{
    static char taken[sizeof notes];
    memcpy(taken, notes, sizeof notes);
    notes[0] = 0;
    return taken;
}

static void let_go(pid_t tid, const char *how, uintptr_t signal)
{
    char text[64];
    snprintf(text, sizeof text, signal ? "%s(%d)" : "%s", how, (int)signal);
    kernel_note(text, tid);
    thread_of(tid)->state = strcmp(how, "detach") ? RUNS : GONE;
    thread_of(tid)->untold = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker's names
long __wrap_ptrace(int request, pid_t tid, void *address, void *data);
pid_t __wrap_waitpid(pid_t wanted, int *status, int flags);
uint64_t __wrap_ptrace_clone_flags(pid_t tid, const struct abi *abi, struct memory_reader *memory);

long __wrap_ptrace(int request, pid_t tid, void *address, void *data)
{
    (void)address;
    struct thread *thread = thread_of(tid);
    if (request == PTRACE_INTERRUPT && thread->state != GONE) {
        if (thread->state == RUNS)
            kernel_first_stop(tid);
        return 0;
    }
    if (thread->state != STOPPED) {
        errno = ESRCH;
        return -1;
    }
    if (request == PTRACE_CONT)
        let_go(tid, "cont", (uintptr_t)data);
    else if (request == PTRACE_LISTEN)
        let_go(tid, "listen", 0);
    else if (request == PTRACE_DETACH)
        let_go(tid, "detach", (uintptr_t)data);
    else if (request == PTRACE_GETEVENTMSG)
        *(unsigned long *)data = (unsigned long)thread->message;
    else if (request == PTRACE_GETSIGINFO)
        *(siginfo_t *)data = (siginfo_t){.si_signo = WSTOPSIG(thread->status),
                                         .si_code = thread->status >> 16 ? thread->status >> 8 : 0};
    return 0;
}

pid_t __wrap_waitpid(pid_t wanted, int *status, int flags)
{
    struct thread *first = NULL;
    for (struct thread *thread = threads; thread < threads + THREADS; thread++)
        if (thread->untold && (wanted < 0 || thread == thread_of(wanted)) &&
            (!first || thread->untold < first->untold))
            first = thread;
    assert_true(first || flags & WNOHANG); /* else the tracer would wait for ever */
    if (!first)
        return 0;
    first->untold = 0;
    *status = first->status;
    return FIRST_TID + (pid_t)(first - threads);
}

uint64_t __wrap_ptrace_clone_flags(pid_t tid, const struct abi *abi, struct memory_reader *memory)
{
    (void)abi, (void)memory;
    return thread_of(tid)->clone_flags;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)
