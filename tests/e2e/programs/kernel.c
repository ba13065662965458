/* Calls of the C library and of the kernel, for the built-in prototypes and -S. */
#include "marks.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <ucontext.h>

#ifndef __GLIBC__
#pragma weak getcontext /* musl has none */
#endif

static void files(NO_ARGUMENTS)
{
    char text[32] = "stale";
    int ends[2];
    CHECK(!fopen("/no/a", "r") && errno == ENOENT);
    CHECK(open("/no/b", O_WRONLY | O_CREAT | O_CLOEXEC, 0640) == -1);
    CHECK(open("/no/c", O_RDONLY) == -1);
    CHECK(read(999, text, 5) == -1 && errno == EBADF);
    CHECK(pipe(ends) == 0 && write(ends[1], "fresh", 5) == 5 && read(ends[0], text, 32) == 5);
    errno = EDOM;
    CHECK(close(ends[0]) == 0 && errno == EDOM);
}

static void *fail_in_thread(void *unused)
{
    CHECK(mkdir("/", 0700) == -1 && errno == EEXIST);
    return unused;
}

static void thread_errno(NO_ARGUMENTS)
{
    CHECK(rmdir("/no/d") == -1);
    join_thread(start_thread(fail_in_thread, 0));
    CHECK(errno == ENOENT);
}

static void structures(NO_ARGUMENTS)
{
    struct sockaddr_un local = {AF_UNIX, "no-such-socket"};
    struct sockaddr_in inet = {.sin_family = AF_INET, .sin_port = htons(8080)};
    inet.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    CHECK(connect(-1, (struct sockaddr *)&local, sizeof local) == -1);
    CHECK(bind(-1, (struct sockaddr *)&inet, sizeof inet) == -1);
    CHECK(kill(getpid(), SIGWINCH) == 0);
    CHECK(nanosleep(&(struct timespec){0, 1500}, NULL) == 0);
}

static void system_calls(NO_ARGUMENTS)
{
    umask(022);
    umask(027);
    CHECK(syscall(SYS_chdir, "/no/e") == -1);
    CHECK(syscall(999) == -1 && errno == ENOSYS);
}

__attribute__((noinline)) static void save_context(NO_ARGUMENTS)
{
    ucontext_t context;
    CHECK(getcontext(&context) == 0);
}

static void check_umask(void)
{
    umask(077);
    CHECK(umask(022) == 077);
}

/* For each byte of its input, it and a new child make a system call that must work. */
static void on_request(NO_ARGUMENTS)
{
    char byte;
    SAY("pid %d\n", getpid());
    while (read(STDIN_FILENO, &byte, 1) == 1) {
        check_umask();
        pid_t child = fork();
        if (child == 0) {
            check_umask();
            _exit(0);
        }
        await_success(child);
        SAY("served %c\n", byte);
    }
}

int main(int argc __attribute__((unused)), char **argv)
{
    static const struct scene scenes[] = {
        {"files", files},
        {"thread-errno", thread_errno},
        {"structures", structures},
        {"system-calls", system_calls},
        {"getcontext", save_context},
        {"on-request", on_request},
    };
    return play_scene(argv, scenes, COUNT_OF(scenes));
}
