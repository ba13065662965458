#include "sysdeps/ptrace.h"

#include "sysdeps/proc.h"
#include "sysdeps/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

struct error *ptrace_check_kernel(void)
{
    struct utsname system;
    if (uname(&system) != 0 || strverscmp(system.release, "4.18") >= 0)
        return NULL;
    return error_new("Linux %s is too old; tracing needs 4.18 or later", system.release);
}

static long options(bool with_seccomp)
{
    return PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
           PTRACE_O_TRACEVFORK | (with_seccomp ? PTRACE_O_TRACESECCOMP : 0);
}

int ptrace_seize(pid_t tid, bool with_seccomp)
{
    return ptrace(PTRACE_SEIZE, tid, NULL, options(with_seccomp)) == 0 ? 0 : errno;
}

static int yama_scope(void)
{
    char digit = '0';
    int fd = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        if (read(fd, &digit, 1) != 1)
            digit = '0';
        close(fd);
    }
    return digit - '0';
}

static struct error *refusal_cause(pid_t pid, int number)
{
    struct proc_status theirs, ours = {0};
    if (number == ESRCH || !proc_read_status(pid, &theirs))
        return error_new("no such process; check the id with ps");
    if (theirs.state == 'Z')
        return error_new("it has already ended, and waits for its parent");
    if (theirs.tracer)
        return error_new("it is already traced by process %d; end that tracer or debugger first",
                         theirs.tracer);

    proc_read_status(getpid(), &ours);
    bool capable = ours.capabilities >> CAP_SYS_PTRACE & 1;
    int scope = yama_scope();
    if (scope >= 3)
        return error_new("Yama forbids all tracing (kernel.yama.ptrace_scope is 3) until a reboot");
    if (!capable && geteuid() == 0)
        return error_new("root lacks the capability CAP_SYS_PTRACE here; start the container with "
                         "--cap-add=SYS_PTRACE");
    if (!capable && (theirs.user != getuid() || theirs.effective_user != getuid()))
        return error_new("it belongs to another user (uid %u); run ltrace as that user or as root",
                         theirs.user != getuid() ? theirs.user : theirs.effective_user);
    if (!capable && scope > 0)
        return error_new("Yama restricts tracing (kernel.yama.ptrace_scope is %d); run ltrace as "
                         "root, or run: sysctl kernel.yama.ptrace_scope=0",
                         scope);
    if (ours.seccomp_mode)
        return error_new("a seccomp filter may forbid ptrace here; start the container with "
                         "--cap-add=SYS_PTRACE");
    if (!capable)
        return error_new("it is privileged or not dumpable; run ltrace as root");
    return error_new("%s: it is a kernel thread or ltrace itself, or a security module guards it",
                     strerror(number));
}

struct error *ptrace_explain_refusal(pid_t pid, int number)
{
    return error_wrap(refusal_cause(pid, number), "cannot attach to process %d", pid);
}

bool ptrace_interrupt(pid_t tid)
{
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
}

void ptrace_resume(pid_t tid, int signal, bool until_syscall)
{
    ptrace(until_syscall ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL, (long)signal);
}

void ptrace_step(pid_t tid, int signal)
{
    ptrace(PTRACE_SINGLESTEP, tid, NULL, (long)signal);
}

void ptrace_listen(pid_t tid)
{
    ptrace(PTRACE_LISTEN, tid, NULL, NULL);
}

void ptrace_detach(pid_t tid, int signal)
{
    ptrace(PTRACE_DETACH, tid, NULL, (long)signal);
}

pid_t ptrace_event_thread(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return (pid_t)message;
}

bool ptrace_get_signal(pid_t tid, siginfo_t *info)
{
    return ptrace(PTRACE_GETSIGINFO, tid, NULL, info) == 0;
}

void ptrace_set_signal(pid_t tid, const siginfo_t *info)
{
    ptrace(PTRACE_SETSIGINFO, tid, NULL, info);
}

bool ptrace_get_mask(pid_t tid, uint64_t *mask)
{
    return ptrace(PTRACE_GETSIGMASK, tid, sizeof *mask, mask) == 0;
}

void ptrace_set_mask(pid_t tid, uint64_t mask)
{
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
}

void ptrace_unblock(pid_t tid, int signal)
{
    uint64_t mask;
    if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) != 0)
        return;
    mask &= ~(UINT64_C(1) << (signal - 1));
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
}

bool ptrace_current_stop(pid_t tid, struct stop *stop)
{
    siginfo_t info;
    if (!ptrace_get_signal(tid, &info))
        return false;
    /* For a stop that is not a signal's, the kernel puts the wait status in si_code. */
    bool is_event = info.si_code > SI_KERNEL && (info.si_code & 0x7f) == info.si_signo;
    *stop = stop_classify(tid, W_STOPCODE(is_event ? info.si_code : info.si_signo));
    return true;
}

bool ptrace_trap_is_pending(pid_t tid)
{
    siginfo_t infos[16];
    struct __ptrace_peeksiginfo_args range = {.nr = COUNT_OF(infos)};
    for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, tid, &range, infos)) > 0;
         range.off += (uint64_t)count)
        for (long i = 0; i < count; i++)
            if ((infos[i].si_signo == SIGTRAP || infos[i].si_signo == SIGILL) &&
                infos[i].si_code > 0)
                return true;
    return false;
}

bool ptrace_write(pid_t tid, address_t to, const void *from, size_t size)
{
    for (size_t done = 0, count; done < size; done += count) {
        address_t at = align_down(to + done, sizeof(long));
        size_t offset = to + done - at;
        count = MIN(size - done, sizeof(long) - offset);
        errno = 0;
        long word = ptrace(PTRACE_PEEKDATA, tid, at, NULL);
        memcpy((char *)&word + offset, (const char *)from + done, count);
        if (errno || ptrace(PTRACE_POKEDATA, tid, at, word) != 0)
            return false;
    }
    return true;
}

static bool get_syscall_from_registers(pid_t tid, bool has_entered, struct syscall_stop *stop)
{
    struct registers registers;
    struct stop current;
    if (!ptrace_current_stop(tid, &current) || current.kind != STOP_SYSCALL ||
        !registers_get(tid, &registers))
        return false;
    bool by_filter = current.status >> 16 == PTRACE_EVENT_SECCOMP;
    *stop = (struct syscall_stop){.abi = abi_of_syscall_stop(tid, &registers),
                                  .is_exit = !by_filter &&
                                             registers_at_syscall_exit(&registers, has_entered),
                                  .pc = registers_pc(&registers),
                                  .stack = registers_stack(&registers)};
    stop->abi->syscall_get(tid, &registers, &stop->call);
    return true;
}

bool ptrace_get_syscall(pid_t tid, bool has_entered, struct syscall_stop *stop)
{
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) < 0)
        return errno == EIO && get_syscall_from_registers(tid, has_entered, stop);
    if (info.op == PTRACE_SYSCALL_INFO_NONE)
        return false;
    *stop = (struct syscall_stop){.abi = abi_of_audit_arch(info.arch),
                                  .is_exit = info.op == PTRACE_SYSCALL_INFO_EXIT,
                                  .pc = info.instruction_pointer,
                                  .stack = info.stack_pointer};
    if (stop->is_exit) {
        stop->call.result = info.exit.rval;
    } else { /* a seccomp stop begins like an entry */
        stop->call.number = (long)info.entry.nr;
        memcpy(stop->call.arguments, info.entry.args, sizeof stop->call.arguments);
    }
    return true;
}

uint64_t ptrace_clone_flags(pid_t tid, const struct abi *abi, struct memory_reader *memory)
{
    struct registers registers;
    struct syscall_registers call;
    if (!registers_get(tid, &registers))
        return 0;
    abi->syscall_get(tid, &registers, &call);
    if (call.number == syscall_number(abi, "clone"))
        return call.arguments[0];
    if (call.number == syscall_number(abi, "clone3"))
        return memory_read_word(memory, call.arguments[0], sizeof(uint64_t));
    return call.number == syscall_number(abi, "vfork") ? CLONE_VM | CLONE_VFORK : 0;
}

bool ptrace_suspend_seccomp(pid_t tid, bool with_seccomp, bool suspend)
{
    long all = options(with_seccomp) | (suspend ? PTRACE_O_SUSPEND_SECCOMP : 0);
    return ptrace(PTRACE_SETOPTIONS, tid, NULL, all) == 0;
}
