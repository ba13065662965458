#include "sysdeps/restart.h"

#include "base/clock.h"
#include "sysdeps/proc.h"
#include "sysdeps/ptrace.h"
#include "sysdeps/syscalls.h"

#include <errno.h>

enum timeout_form { TIMEOUT_UNKNOWN, TIMEOUT_MILLISECONDS, TIMEOUT_TIMESPEC, TIMEOUT_TIMESPEC64 };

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
    {.name = "io_uring_enter"},
    {.name = "semop"},
    {.name = "ipc"},
    {.name = "socketcall"},
    {.name = "accept"},
    {.name = "accept4"},
    {.name = "connect"},
    {.name = "read"},
    {.name = "readv"},
    {.name = "recvfrom"},
    {.name = "recvmsg"},
    {.name = "recvmmsg"},
    {.name = "write"},
    {.name = "writev"},
    {.name = "sendto"},
    {.name = "sendmsg"},
    {.name = "sendmmsg"},
    {.name = "sendfile"},
    {.name = "splice"},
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

static uint64_t timeout_ns(const struct abi *abi, const struct fragile_call *fragile,
                           const struct syscall_registers *call, struct memory_reader *memory)
{
    uint64_t argument = call->arguments[fragile->argument];
    if (fragile->form == TIMEOUT_MILLISECONDS)
        return (int32_t)argument < 0 ? UINT64_MAX : (uint32_t)argument * NS_PER_MS;
    if (fragile->form == TIMEOUT_UNKNOWN || !argument || !memory)
        return UINT64_MAX;
    size_t size = fragile->form == TIMEOUT_TIMESPEC64 ? 8 : abi_word(abi);
    uint64_t seconds = MIN(memory_read_word(memory, argument, size), UINT32_MAX);
    return seconds * NS_PER_SECOND + memory_read_word(memory, argument + size, 4);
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
                          struct registers *registers, struct memory_reader *memory)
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
    if (!restart->since_ns)
        restart->since_ns = now;
    bool expired = now - restart->since_ns >= timeout_ns(abi, fragile, &call, memory);
    if (expired)
        restart->since_ns = 0;
    if (abi->restarts_early && !expired)
        step_back(restart, abi, registers, &call);
    else
        abi->syscall_set_result(registers, expired ? fragile->timed_out : -ERESTARTNOHAND);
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
