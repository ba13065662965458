/* stops COUNT: a child hits that many breakpoints, and its tracer does nothing but resume it.
 * The tracer polls if it has a core of its own, which is the quickest way to wait. */
#include <sched.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    long count = argc == 2 ? atol(argv[1]) : 0, stops = 0;
    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        for (long i = 0; i < count; i++)
            __asm__ volatile("int3");
        return 0;
    }

    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    for (int status, flags = CPU_COUNT(&cores) > 1 ? WNOHANG : 0;;) {
        pid_t stopped = waitpid(child, &status, flags);
        if (stopped < 0 || (stopped && !WIFSTOPPED(status)))
            return stops != count;
        if (stopped && ptrace(PTRACE_CONT, child, NULL, NULL) == 0)
            stops++;
    }
}
