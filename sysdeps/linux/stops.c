#include "sysdeps/stops.h"

#include "base/clock.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/utsname.h>
#include <sys/wait.h>

struct stop stop_classify(pid_t tid, int status)
{
    struct stop stop = {tid, status, STOP_EXITED, 0};
    if (!WIFSTOPPED(status))
        return stop;
    switch (status >> 16) {
    case 0:
        stop.kind = WSTOPSIG(status) == (SIGTRAP | 0x80) ? STOP_SYSCALL : STOP_SIGNAL;
        stop.signal = stop.kind == STOP_SIGNAL ? WSTOPSIG(status) : 0;
        break;
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        stop.kind = STOP_CLONE;
        break;
    case PTRACE_EVENT_EXEC:
        stop.kind = STOP_EXEC;
        break;
    case PTRACE_EVENT_SECCOMP:
        stop.kind = STOP_SYSCALL;
        break;
    default:
        stop.kind = WSTOPSIG(status) == SIGTRAP ? STOP_INTERRUPT : STOP_GROUP;
    }
    return stop;
}

void stop_queue_push(struct stop_queue *queue, const struct stop *stop)
{
    size_t size = stop_queue_size(queue);
    if (queue->next > size) {
        memmove(queue->stops.items, queue->stops.items + queue->next, size * sizeof *stop);
        queue->next = 0;
        queue->stops.count = size;
    }
    if (!queue->is_fixed || queue->stops.count < queue->stops.capacity)
        VECTOR_PUSH(&queue->stops, *stop);
}

void stop_queue_free(struct stop_queue *queue)
{
    if (!queue->is_fixed)
        VECTOR_FREE(&queue->stops);
}

void stop_queue_fix(struct stop_queue *queue)
{
    static struct stop room[1 << 16];
    *queue = (struct stop_queue){.stops = {room, 0, COUNT_OF(room)}, .is_fixed = true};
}

/* As waitpid(), but it may also give 0 if the thread has changed its id meanwhile. */
static pid_t wait_for(struct stop_queue *queue, pid_t tid, int *status, int flags)
{
    if (LIKELY(!queue->before_reaping))
        return waitpid(tid, status, __WALL | flags);
    siginfo_t next = {0};
    if (waitid(tid < 0 ? P_ALL : P_PID, (id_t)tid, &next, WEXITED | WNOWAIT | __WALL | flags) < 0)
        return -1;
    if (next.si_pid && next.si_code != CLD_TRAPPED)
        queue->before_reaping(queue, next.si_pid);
    return next.si_pid && waitpid(next.si_pid, status, __WALL | WNOHANG) > 0 ? next.si_pid : 0;
}

/* Never waits for one thread alone: a leader's end is not told before that of its threads. */
static bool take(struct stop_queue *queue, int flags)
{
    int status;
    pid_t tid;
    do
        tid = wait_for(queue, -1, &status, flags);
    while ((tid < 0 && errno == EINTR) || (!tid && !(flags & WNOHANG)));
    queue->childless = tid < 0;
    if (tid <= 0)
        return false;
    struct stop stop = stop_classify(tid, status);
    stop_queue_push(queue, &stop);
    return true;
}

void stop_queue_collect(struct stop_queue *queue, size_t most)
{
    while (most-- && take(queue, WNOHANG))
        continue;
}

void stop_queue_collect_from(struct stop_queue *queue, pid_t tid)
{
    int status;
    if (wait_for(queue, tid, &status, WNOHANG) == tid) {
        struct stop stop = stop_classify(tid, status);
        stop_queue_push(queue, &stop);
    }
}

bool stops_are_found_by_id(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "5.14") >= 0;
}

bool stop_queue_pop(struct stop_queue *queue, struct stop *stop)
{
    if (stop_queue_is_empty(queue))
        return false;
    *stop = queue->stops.items[queue->next++];
    return true;
}

bool stop_queue_has(const struct stop_queue *queue, pid_t tid)
{
    STOP_QUEUE_EACH (stop, queue)
        if (stop->tid == tid)
            return true;
    return false;
}

bool stop_queue_await(struct stop_queue *queue, pid_t tid, struct stop *stop)
{
    for (size_t seen = 0;; seen++) {
        if (queue->next + seen == queue->stops.count && !take(queue, 0))
            return false;
        struct stop *found = &queue->stops.items[queue->next + seen];
        if (found->tid == tid) {
            *stop = *found;
            queue->stops.count--;
            memmove(found, found + 1, (queue->stops.count - queue->next - seen) * sizeof *found);
            return true;
        }
    }
}

pid_t stops_sleep(uint64_t timeout_ns)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    struct timespec timeout = {(time_t)(timeout_ns / NS_PER_SECOND),
                               (long)(timeout_ns % NS_PER_SECOND)};
    siginfo_t info;
    return sigtimedwait(&child, &info, &timeout) > 0 && info.si_code > 0 ? info.si_pid : 0;
}
