#include "process/signals.h"

#include "base/clock.h"
#include "process/borrow.h"

#include <string.h>
#include <sys/socket.h>

/* A standstill is timed from its FIRST_TIMED-th signal on. */
enum { FIRST_TIMED = 16, MIN_SIGNALS_PER_SECOND = 250 };

static bool waits_in_syscall(struct task *task)
{
    struct syscall_registers call;
    task_abi(task)->syscall_get(task->tid, &task->registers, &call);
    return call.number >= 0 ||
           space_has_syscall_at(task_space(task), registers_pc(&task->registers));
}

/* Each signal takes a stop. If the next is due before the handler has returned, the thread never
 * runs anything else. One that spins until a handler has run looks alike, but uses the processor.
 */
static void watch_for_standstill(struct task *task)
{
    struct loop *loop = task_space(task)->loop;
    struct standstill *still = &task->standstill;
    uint64_t registers = registers_hash(&task->registers);
    if (registers != still->registers || waits_in_syscall(task))
        *still = (struct standstill){.registers = registers};
    if (++still->signals == FIRST_TIMED) {
        still->since_ns = clock_now_ns();
        still->user_ns = proc_user_time_ns(task->tid);
    }
    uint64_t elapsed_ns = clock_now_ns() - still->since_ns;
    if (still->signals < FIRST_TIMED || elapsed_ns < NS_PER_SECOND)
        return;
    uint64_t rate = still->signals * NS_PER_SECOND / elapsed_ns;
    loop->has_told_standstill = rate >= MIN_SIGNALS_PER_SECOND &&
                                proc_user_time_ns(task->tid) - still->user_ns < elapsed_ns / 3;
    if (loop->has_told_standstill)
        report(loop->reporter,
               "thread %d makes no progress: signal %d (%s) comes again before tracing has let its "
               "handler return; slow its timer, or end the trace",
               task->tid, task->stop.signal, strsignal(task->stop.signal));
    still->signals = 0;
}

static bool is_caught(const struct task *task, int signal)
{
    struct proc_status status;
    return proc_read_status(task->tid, &status) && status.caught >> (signal - 1) & 1;
}

static bool is_ignored(const struct task *task, int signal)
{
    struct proc_status status;
    return signal != SIGCONT && proc_read_status(task->tid, &status) &&
           !(status.caught >> (signal - 1) & 1) &&
           (status.ignored >> (signal - 1) & 1 || signal == SIGCHLD || signal == SIGURG ||
            signal == SIGWINCH);
}

struct asker {
    struct timeout_source source;
    struct task *task;
};

/* A borrowed thread loses its signal. The answer goes where that signal's frame might have. */
static void ask_socket(struct timeout_source *source, int descriptor, int option, uint64_t words[2])
{
    enum { BELOW_RED_ZONE = 192 };
    struct task *task = CONTAINER_OF(source, struct asker, source)->task;
    size_t word = abi_word(task_abi(task));
    address_t room = align_down(registers_stack(&task->registers) - BELOW_RED_ZONE, 16);
    const uint64_t blank[] = {0, 0, 2 * word};
    const uint64_t arguments[SYSCALL_ARGUMENTS] = {
        (uint64_t)descriptor, SOL_SOCKET, (uint64_t)option, room, room + 2 * sizeof *blank};
    if (task->call || (task->stop.signal && !is_ignored(task, task->stop.signal)) ||
        !remote_memory_write(task_memory(task), room, blank, sizeof blank) ||
        borrow_syscall(task, "getsockopt", arguments) != 0)
        return;
    memory_cache_clear(task_memory(task)->cache);
    for (size_t i = 0; i < 2; i++)
        words[i] = memory_read_word(source->memory, room + i * word, word);
}

void signal_prepare_delivery(struct task *task)
{
    int signal = task->stop.signal;
    if (task_abi(task) && !task_space(task)->loop->has_told_standstill)
        watch_for_standstill(task);
    struct asker asker = {{&task_memory(task)->reader, ask_socket}, task};
    if (task_abi(task))
        restart_if_disturbed(&task->restart, task_abi(task), task->tid, &task->registers,
                             &asker.source);
    if (task->restart.since_ns && is_caught(task, signal)) /* the call ends with EINTR after all */
        task->restart.since_ns = 0;

    /* A trap that is hit while SIGTRAP is blocked makes the kernel reset the program's handler, so
     * stop the thread before the handler's first instruction, and unblock it. */
    if (signal == SIGTRAP && is_caught(task, signal) && ptrace_interrupt(task->tid))
        task->pause = PAUSE_TO_UNBLOCK_TRAP;
}
