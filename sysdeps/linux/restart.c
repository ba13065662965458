#include "sysdeps/restart.h"

#include "base/clock.h"
#include "sysdeps/proc.h"
#include "sysdeps/ptrace.h"
#include "sysdeps/syscalls.h"

#include <errno.h>
#include <linux/net.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What the call's `argument` is. */
enum timeout_form {
    TIMEOUT_UNKNOWN,
    TIMEOUT_MILLISECONDS,
    TIMEOUT_TIMESPEC,
    TIMEOUT_TIMESPEC64,
    TIMEOUT_URING, /* a struct io_uring_getevents_arg, if the flags before it say so */

    /* A socket, whose option holds the timeout. */
    TIMEOUT_RECEIVE,
    TIMEOUT_SEND,
    TIMEOUT_CONNECT,
    TIMEOUT_SPLICE,     /* or else the argument after the next is */
    TIMEOUT_SOCKETCALL, /* the arguments of one of those */
};

/* The calls that have done nothing when they fail with EINTR. Sockets do so if they have a
 * timeout. */
static const struct fragile_call {
    const char *name;
    enum timeout_form form;
    int argument;
    int timed_out; /* the result */
} fragile_calls[] = {
    {"epoll_wait", TIMEOUT_MILLISECONDS, 3, 0},
    {"epoll_pwait", TIMEOUT_MILLISECONDS, 3, 0},
    {"epoll_pwait2", TIMEOUT_TIMESPEC64, 3, 0},
    {"rt_sigtimedwait", TIMEOUT_TIMESPEC, 2, -EAGAIN},
    {"rt_sigtimedwait_time64", TIMEOUT_TIMESPEC64, 2, -EAGAIN},
    {"semtimedop", TIMEOUT_TIMESPEC, 3, -EAGAIN},
    {"semtimedop_time64", TIMEOUT_TIMESPEC64, 3, -EAGAIN},
    {"io_getevents", TIMEOUT_TIMESPEC, 4, 0},
    {"io_uring_enter", TIMEOUT_URING, 4, -ETIME},
    {.name = "semop"},
    {.name = "ipc"},
    {"socketcall", TIMEOUT_SOCKETCALL, 1, -EAGAIN},
    {"connect", TIMEOUT_CONNECT, 0, -EAGAIN},
    {"splice", TIMEOUT_SPLICE, 0, -EAGAIN},
    {"accept", TIMEOUT_RECEIVE, 0, -EAGAIN},
    {"accept4", TIMEOUT_RECEIVE, 0, -EAGAIN},
    {"read", TIMEOUT_RECEIVE, 0, -EAGAIN},
    {"readv", TIMEOUT_RECEIVE, 0, -EAGAIN},
    {"preadv2", TIMEOUT_RECEIVE, 0, -EAGAIN},
    {"recvfrom", TIMEOUT_RECEIVE, 0, -EAGAIN},
    {"recvmsg", TIMEOUT_RECEIVE, 0, -EAGAIN},
    {"recvmmsg", TIMEOUT_RECEIVE, 0, -EAGAIN},
    {"recvmmsg_time64", TIMEOUT_RECEIVE, 0, -EAGAIN},
    {"write", TIMEOUT_SEND, 0, -EAGAIN},
    {"writev", TIMEOUT_SEND, 0, -EAGAIN},
    {"pwritev2", TIMEOUT_SEND, 0, -EAGAIN},
    {"sendto", TIMEOUT_SEND, 0, -EAGAIN},
    {"sendmsg", TIMEOUT_SEND, 0, -EAGAIN},
    {"sendmmsg", TIMEOUT_SEND, 0, -EAGAIN},
    {"sendfile", TIMEOUT_SEND, 0, -EAGAIN},
    {"sendfile64", TIMEOUT_SEND, 0, -EAGAIN},
};

static const struct fragile_call *find_fragile(const struct abi *abi, long number)
{
    for (size_t i = 0; i < COUNT_OF(fragile_calls); i++)
        if (syscall_number(abi, fragile_calls[i].name) == number)
            return &fragile_calls[i];
    return NULL;
}

bool restart_is_needed_by(const struct abi *abi, long number)
{
    return number >= 0 && find_fragile(abi, number);
}

struct timeout {
    uint64_t ns; /* 0 if there is none, or it is not known */
    int result;
};

static uint64_t timespec_ns(struct memory_reader *memory, address_t at, size_t size)
{
    if (!at)
        return 0;
    uint64_t seconds = MIN(memory_read_word(memory, at, size), UINT32_MAX);
    return MAX(seconds * NS_PER_SECOND + memory_read_word(memory, at + size, 4), 1);
}

static uint64_t uring_timeout_ns(struct memory_reader *memory, uint64_t flags, address_t argument)
{
    enum { EXT_ARG = 1 << 3, ABS_TIMER = 1 << 5, EXT_ARG_REG = 1 << 6, TS_OFFSET = 16 };
    return (flags & (EXT_ARG | ABS_TIMER | EXT_ARG_REG)) == EXT_ARG
               ? timespec_ns(memory, memory_read_word(memory, argument + TS_OFFSET, 8), 8)
               : 0;
}

static void read_option(struct timeout_source *source, pid_t tid, int descriptor, int option,
                        uint64_t words[2])
{
    struct proc_status status;
    int process =
        proc_read_status(tid, &status) ? (int)syscall(__NR_pidfd_open, status.process, 0) : -1;
    int copy = (int)syscall(__NR_pidfd_getfd, process, descriptor, 0);
    if (copy >= 0)
        getsockopt(copy, SOL_SOCKET, option, words, &(socklen_t){2 * sizeof *words});
    else if (source->ask)
        source->ask(source, descriptor, option, words);
    close(copy);
    close(process);
}

static struct timeout socket_timeout(struct timeout_source *source, pid_t tid, uint64_t descriptor,
                                     enum timeout_form form)
{
    uint64_t time[2] = {0}, domain[2] = {0};
    read_option(source, tid, (int)descriptor, form == TIMEOUT_RECEIVE ? SO_RCVTIMEO : SO_SNDTIMEO,
                time);
    if (form == TIMEOUT_CONNECT)
        read_option(source, tid, (int)descriptor, SO_DOMAIN, domain);
    return (struct timeout){MIN(time[0], UINT32_MAX) * NS_PER_SECOND + time[1] * NS_PER_US,
                            domain[0] && domain[0] != AF_UNIX ? -EINPROGRESS : -EAGAIN};
}

static enum timeout_form socketcall_form(uint64_t call)
{
    if (call == SYS_SEND || call == SYS_SENDTO || call == SYS_SENDMSG || call == SYS_SENDMMSG)
        return TIMEOUT_SEND;
    return call == SYS_CONNECT ? TIMEOUT_CONNECT : TIMEOUT_RECEIVE;
}

static struct timeout timeout_of(const struct abi *abi, pid_t tid,
                                 const struct fragile_call *fragile,
                                 const struct syscall_registers *call,
                                 struct timeout_source *source)
{
    struct memory_reader *memory = source->memory;
    const uint64_t *argument = &call->arguments[fragile->argument];
    struct timeout timeout = {0, fragile->timed_out};
    switch (fragile->form) {
    case TIMEOUT_UNKNOWN:
        break;
    case TIMEOUT_MILLISECONDS:
        timeout.ns = (int32_t)*argument < 0 ? 0 : MAX((uint32_t)*argument * NS_PER_MS, 1);
        break;
    case TIMEOUT_TIMESPEC:
    case TIMEOUT_TIMESPEC64:
        timeout.ns =
            timespec_ns(memory, *argument, fragile->form == TIMEOUT_TIMESPEC64 ? 8 : abi_word(abi));
        break;
    case TIMEOUT_URING:
        timeout.ns = uring_timeout_ns(memory, argument[-1], *argument);
        break;
    case TIMEOUT_SPLICE:
        timeout = socket_timeout(source, tid, *argument, TIMEOUT_RECEIVE);
        return timeout.ns ? timeout : socket_timeout(source, tid, argument[2], TIMEOUT_SEND);
    case TIMEOUT_SOCKETCALL:
        return socket_timeout(source, tid, memory_read_word(memory, *argument, abi_word(abi)),
                              socketcall_form(argument[-1]));
    default:
        return socket_timeout(source, tid, *argument, fragile->form);
    }
    return timeout;
}

static void step_back(struct restart *restart, const struct abi *abi, struct registers *registers,
                      const struct syscall_registers *call)
{
    restart->stepped_back_to = registers_pc(registers) - abi->syscall_size;
    abi->syscall_prepare(registers, restart->stepped_back_to, call->number, call->arguments);
}

static void undo_step_back(struct restart *restart, const struct abi *abi, pid_t tid,
                           struct registers *registers)
{
    address_t pc = registers_pc(registers);
    if (pc != restart->stepped_back_to)
        return;
    restart->stepped_back_to = 0;
    registers_move(registers, pc + abi->syscall_size, registers_stack(registers));
    abi->syscall_set_result(registers, -EINTR);
    registers_set(tid, registers);
}

static bool handler_is_next(pid_t tid)
{
    struct stop stop;
    struct proc_status status;
    return ptrace_current_stop(tid, &stop) && stop.signal && proc_read_status(tid, &status) &&
           (status.caught >> (stop.signal - 1) & 1);
}

static uint64_t hash_when_failed(const struct abi *abi, struct registers registers)
{
    abi->syscall_set_result(&registers, -EINTR);
    return registers_hash(&registers);
}

/* A kernel that restarts early leaves it to us to tell whether a handler interrupts the call, or
 * has done so: back from one, the thread looks as if its call had only just failed. */
static bool meets_handler(struct restart *restart, const struct abi *abi, pid_t tid,
                          struct registers *registers)
{
    if (handler_is_next(tid)) {
        undo_step_back(restart, abi, tid, registers);
        restart->since_ns = 0;
        restart->handled = hash_when_failed(abi, *registers);
    }
    return restart->handled == hash_when_failed(abi, *registers);
}

void restart_if_disturbed(struct restart *restart, const struct abi *abi, pid_t tid,
                          struct registers *registers, struct timeout_source *source)
{
    if (abi->restarts_early && meets_handler(restart, abi, tid, registers))
        return;
    struct syscall_registers call;
    abi->syscall_get(tid, registers, &call);
    const struct fragile_call *fragile =
        call.number >= 0 && call.result == -EINTR ? find_fragile(abi, call.number) : NULL;
    if (!fragile)
        return;
    uint64_t now = clock_now_ns();
    struct timeout timeout = {0};
    if (!restart->since_ns)
        restart->since_ns = now;
    else if (source)
        timeout = timeout_of(abi, tid, fragile, &call, source);
    bool expired = timeout.ns && now - restart->since_ns >= timeout.ns;
    if (expired)
        restart->since_ns = 0;
    if (abi->restarts_early && !expired)
        step_back(restart, abi, registers, &call);
    else
        abi->syscall_set_result(registers, expired ? timeout.result : -ERESTARTNOHAND);
    registers_set(tid, registers);
}

void restart_cancel(struct restart *restart, const struct abi *abi, pid_t tid)
{
    struct registers registers;
    struct syscall_registers call;
    if (!restart->since_ns || !registers_get(tid, &registers))
        return;
    restart->since_ns = 0;
    if (abi->restarts_early) {
        undo_step_back(restart, abi, tid, &registers);
        return;
    }
    abi->syscall_get(tid, &registers, &call);
    if (call.result == -ERESTARTNOHAND && find_fragile(abi, call.number)) {
        abi->syscall_set_result(&registers, -EINTR);
        registers_set(tid, &registers);
    }
}

void restart_at_exit(struct restart *restart, int64_t result)
{
    restart->stepped_back_to = 0;
    if (result != -EINTR)
        restart->since_ns = 0;
}
