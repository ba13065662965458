#include "sysdeps/aarch64/syscall.h"

#include "sysdeps/aarch64/instruction.h"
#include "sysdeps/aarch64/registers.h"
#include "sysdeps/proc.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { NUMBER = 8, NO_SYSCALL = -1, SIGNAL_FRAME_REACH = 16 * 1024, SMALLEST_PAGE = 4096 };

static bool is_syscall_at(pid_t tid, address_t address)
{
    return (uint32_t)ptrace(PTRACE_PEEKTEXT, tid, address, NULL) == A64_SVC;
}

/* A thread that is to restart one of these looks like one that is about to make it for the first
 * time, and nothing depends on the difference. */
static bool is_for_waiting(uint64_t number)
{
    static const uint16_t numbers[] = {
        SYS_read,          SYS_readv,           SYS_ppoll,      SYS_pselect6,
        SYS_epoll_pwait,   SYS_futex,           SYS_nanosleep,  SYS_clock_nanosleep,
        SYS_wait4,         SYS_waitid,          SYS_accept,     SYS_accept4,
        SYS_recvfrom,      SYS_recvmsg,         SYS_recvmmsg,   SYS_msgrcv,
        SYS_rt_sigsuspend, SYS_rt_sigtimedwait, SYS_semtimedop, SYS_mq_timedreceive,
        SYS_io_getevents,  SYS_io_uring_enter,  SYS_flock,      SYS_restart_syscall,
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i] == number)
            return true;
    return false;
}

/* A thread that has just come back from a handler looks as it did when the call failed, but the
 * signal frame with its registers is still below its stack pointer. */
static bool has_left_handler(pid_t tid, const a64_registers *r)
{
    uint8_t stack[SIGNAL_FRAME_REACH];
    for (size_t size = sizeof stack; size > SMALLEST_PAGE; size -= SMALLEST_PAGE / 2) {
        struct iovec local = {stack, size}, remote = {(void *)(r->sp - size), size};
        if (process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size)
            return memmem(stack, size, r, offsetof(a64_registers, pstate)) != NULL;
    }
    return false;
}

/* The result has overwritten the first argument. The kernel keeps a copy that only /proc shows,
 * and only for a thread that it takes to be in a system call. */
static bool recover_first_argument(pid_t tid, int number, uint64_t *argument)
{
    char text[256];
    a64_put_set(tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
    ssize_t size = proc_read(tid, "syscall", text, sizeof text);
    a64_put_set(tid, NT_ARM_SYSTEM_CALL, &(int){NO_SYSCALL}, sizeof number);
    char *after;
    if (size <= 0 || strtol(text, &after, 10) != number || after == text)
        return false;
    *argument = strtoull(after, NULL, 16);
    return true;
}

/* Before it stops a thread for a signal, the kernel forgets the call, and steps back to one that is
 * to restart. A wait, and a call that has failed with EINTR, are found again. */
void a64_syscall_get(pid_t tid, const struct registers *registers, struct syscall_registers *call)
{
    const a64_registers *r = a64_view(registers);
    int number = NO_SYSCALL;
    a64_get_set(tid, NT_ARM_SYSTEM_CALL, &number, sizeof number);
    *call = (struct syscall_registers){.number = number, .result = (int64_t)r->regs[0]};
    memcpy(call->arguments, r->regs, sizeof call->arguments);
    if (number != NO_SYSCALL)
        return;
    if (is_for_waiting(r->regs[NUMBER]) && is_syscall_at(tid, r->pc)) {
        call->number = (long)r->regs[NUMBER];
        call->result = -ERESTARTSYS;
    } else if (call->result == -EINTR && is_syscall_at(tid, r->pc - A64_SIZE) &&
               !has_left_handler(tid, r) &&
               recover_first_argument(tid, (int)r->regs[NUMBER], &call->arguments[0])) {
        call->number = (int)r->regs[NUMBER];
    }
}

void a64_syscall_set_result(struct registers *registers, int64_t result)
{
    a64_edit(registers)->regs[0] = (uint64_t)result;
}

void a64_syscall_prepare(struct registers *registers, address_t gadget, long number,
                         const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    a64_registers *r = a64_edit(registers);
    registers_move(registers, gadget, r->sp);
    r->regs[NUMBER] = (uint64_t)number;
    memcpy(r->regs, arguments, SYSCALL_ARGUMENTS * sizeof *arguments);
}
