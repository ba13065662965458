/* blocked MILLISECONDS [THREADS]: threads wait in each kind of system call, until the time is over
 * or the input ends. None may fail with EINTR or wake early, for the program has no handlers. */
#include "marks.h"

#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <time.h>

static int milliseconds, sockets[2], poller;
static struct timespec span;
static sigset_t awaited;

/* Each returns whether the call ended as it should. */

static int in_epoll_wait(void)
{
    struct epoll_event event;
    return epoll_wait(poller, &event, 1, milliseconds) == 0;
}

static int in_epoll_pwait(void)
{
    struct epoll_event event;
    return epoll_pwait(poller, &event, 1, milliseconds, &awaited) == 0;
}

static int in_nanosleep(void)
{
    return nanosleep(&span, NULL) == 0;
}

static int in_sigtimedwait(void)
{
    return sigtimedwait(&awaited, NULL, &span) == -1 && errno == EAGAIN;
}

static int in_poll(void)
{
    return poll(NULL, 0, milliseconds) == 0;
}

static int in_pselect(void)
{
    return pselect(0, NULL, NULL, NULL, &span, &awaited) == 0;
}

static int in_recv(void)
{
    char byte;
    struct timeval limit = {span.tv_sec, span.tv_nsec / 1000};
    CHECK(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
    return recv(sockets[0], &byte, 1, 0) == -1 && errno == EAGAIN;
}

static int in_futex(void)
{
    sem_t never;
    struct timespec end;
    sem_init(&never, 0, 0);
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_sec += span.tv_sec + (end.tv_nsec + span.tv_nsec) / 1000000000;
    end.tv_nsec = (end.tv_nsec + span.tv_nsec) % 1000000000;
    return sem_clockwait(&never, CLOCK_MONOTONIC, &end) == -1 && errno == ETIMEDOUT;
}

static const struct {
    const char *name;
    int (*wait)(void);
} kinds[] = {
    {"epoll_wait", in_epoll_wait},
    {"epoll_pwait", in_epoll_pwait},
    {"nanosleep", in_nanosleep},
    {"sigtimedwait", in_sigtimedwait},
    {"poll", in_poll},
    {"pselect", in_pselect},
    {"recv", in_recv},
    {"futex", in_futex},
};

static long long now_in_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static void *wait_repeatedly(void *kind)
{
    for (;;) {
        long long start = now_in_milliseconds();
        int as_it_should = kinds[(long)kind].wait(), error = errno;
        long long waited = now_in_milliseconds() - start;
        if (as_it_should && waited >= milliseconds - 10) /* a socket counts in clock ticks */
            SAY("timed out: %s\n", kinds[(long)kind].name);
        else
            SAY("FAILED: %s after %lld ms, errno %d\n", kinds[(long)kind].name, waited, error);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    char byte;
    CHECK(argc >= 2 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    poller = epoll_create1(0);
    CHECK(poller >= 0);
    milliseconds = atoi(argv[1]);
    span = (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L};
    sigaddset(&awaited, SIGUSR2);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    for (size_t i = 0; i < COUNT_OF(kinds) * (argc > 2 ? (size_t)atoi(argv[2]) : 1); i++)
        start_thread(wait_repeatedly, (long)(i % COUNT_OF(kinds)));
    SAY("%d waits in %zu calls\n", getpid(), COUNT_OF(kinds));
    CHECK(read(STDIN_FILENO, &byte, 1) == 0);
    SAY("done\n");
    _exit(0);
}
