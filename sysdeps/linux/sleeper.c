#include "sysdeps/sleeper.h"

#include "sysdeps/proc.h"
#include "sysdeps/syscalls.h"
#include "sysdeps/tls.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NUMBER ARGUMENT... STACK PC, or -1 STACK PC, or "running" */
static bool read_call(pid_t tid, struct sleeper *sleeper)
{
    char text[256], *at;
    if (proc_read(tid, "syscall", text, sizeof text) <= 0)
        return false;
    sleeper->call = (struct syscall_registers){.number = strtol(text, &at, 10)};
    for (size_t i = 0; sleeper->call.number >= 0 && i < SYSCALL_ARGUMENTS; i++)
        sleeper->call.arguments[i] = strtoull(at, &at, 16);
    sleeper->stack = strtoull(at, &at, 16);
    sleeper->pc = strtoull(at, &at, 16);
    return sleeper->pc;
}

bool sleeper_read(pid_t tid, struct sleeper *sleeper)
{
    struct proc_status status;
    if (!proc_read_status(tid, &status))
        return false;
    sleeper->state = status.state;
    sleeper->switches = status.switches;
    return status.state != 'R' && read_call(tid, sleeper);
}

bool sleeper_is_alike(const struct sleeper *a, const struct sleeper *b)
{
    return a->stack == b->stack &&
           !memcmp(a->call.arguments, b->call.arguments, sizeof a->call.arguments);
}

bool sleeper_is_unchanged(pid_t tid, const struct sleeper *earlier)
{
    struct sleeper now;
    return sleeper_read(tid, &now) && now.switches == earlier->switches &&
           sleeper_is_alike(&now, earlier);
}

bool sleeper_ignores_stops(const struct sleeper *sleeper, const struct abi *abi)
{
    static const char *const calls[] = {
        "futex",  "futex_time64", "nanosleep", "clock_nanosleep", "restart_syscall",
        "poll",   "ppoll",        "select",    "pselect6",        "wait4",
        "waitid", "pause",        "flock",     "fcntl",           "rt_sigsuspend"};
    for (size_t i = 0; sleeper->state == 'S' && i < COUNT_OF(calls); i++)
        if (sleeper->call.number >= 0 && syscall_number(abi, calls[i]) == sleeper->call.number)
            return true;
    return false;
}

/* glibc tells the kernel of a list of robust mutexes in each thread's descriptor. */
address_t sleeper_thread_pointer(pid_t tid, struct memory_reader *memory)
{
    address_t head = 0;
    size_t size;
    return syscall(SYS_get_robust_list, tid, &head, &size) == 0 && head
               ? tls_find_thread_pointer(memory, head)
               : 0;
}

bool thread_read_name(pid_t tid, char name[THREAD_NAME_SIZE])
{
    char text[THREAD_NAME_SIZE + 1];
    ssize_t size = proc_read(tid, "comm", text, sizeof text);
    if (size <= 0)
        return false;
    memcpy(name, text, (size_t)size - 1);
    name[size - 1] = '\0';
    return true;
}

pid_t thread_find(pid_t pid, pid_t own_id)
{
    struct proc_status status;
    if (proc_read_status(own_id, &status) && status.process == pid && status.own_id == own_id)
        return own_id;
    pid_list threads = {0};
    pid_t found = 0;
    if (proc_read_status(pid, &status) && status.own_id != pid)
        proc_list_threads(pid, &threads);
    for (size_t i = 0; i < threads.count && !found; i++)
        if (proc_read_status(threads.items[i], &status) && status.own_id == own_id)
            found = threads.items[i];
    VECTOR_FREE(&threads);
    return found;
}
