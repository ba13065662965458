/* Programs that do what a tracer may not expect. */
#include "marks.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/time.h>
#include <time.h>

static void await_word(void)
{
    char byte;
    SAY("ready\n");
    CHECK(read(STDIN_FILENO, &byte, 1) == 1);
}

static void call_library(void *library, const char *name)
{
    CHECK(library);
    long (*function)(long) = (long (*)(long))dlsym(library, name);
    CHECK(function && function(5) > 5);
}

static void *bystander(void *first)
{
    call_marks((long)first, 300);
    return NULL;
}

static pid_t start_child(const char *way, char *program)
{
    char *command[] = {program, NULL};
    pid_t child = 0;
    if (!strcmp(way, "spawn")) {
        errno = posix_spawnp(&child, program, NULL, NULL, command, environ);
        return errno ? 0 : child;
    }
    int fd = strcmp(way, "fexecve") ? -1 : open(program, O_PATH | O_CLOEXEC);
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    if ((child = vfork()) == 0) {
        if (fd >= 0)
            fexecve(fd, command, environ);
        else
            execvp(program, command);
        call_mark(-1);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    return child;
}

/* WAY PROGRAM */
static void starting(char **arguments)
{
    call_marks(0, 2);
    pthread_t thread = start_thread(bystander, 100);
    pid_t child = start_child(arguments[0], arguments[1]);
    if (child)
        await_success(child);
    call_marks(2, 2);
    join_thread(thread);
}

/* LIBRARY FUNCTION */
static void secretive(char **arguments)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    call_library(dlopen(arguments[0], RTLD_NOW), arguments[1]);
}

/* WAY LIBRARY FUNCTION; by the time of the call, the file may be another or none. */
static void loading(char **arguments)
{
    char path[32], *name = arguments[1];
    if (!strcmp(arguments[0], "memfd")) {
        int fd = memfd_create("library", 0);
        CHECK(sendfile(fd, open(name, O_RDONLY), NULL, 1 << 24) > 0);
        snprintf(name = path, sizeof path, "/proc/self/fd/%d", fd);
    }
    void *library = dlopen(name, RTLD_NOW);
    await_word();
    call_library(library, arguments[2]);
}

/* LIBRARY TWIN FUNCTION: the first is nowhere to be read, and its twin comes to the same place. */
static void defacing(char **arguments)
{
    void *library = dlopen(arguments[0], RTLD_NOW);
    struct link_map *map = NULL;
    CHECK(library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 && unlink(arguments[0]) == 0);
    char *header = (char *)map->l_addr;
    CHECK(mprotect(header, 1, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    *header = 0;
    await_word();
    dlclose(library);
    call_library(dlopen(arguments[1], RTLD_NOW), arguments[2]);
}

static volatile sig_atomic_t handled;

static void count_signal(int number __attribute__((unused)))
{
    handled++;
}

static void mark_signal(int number __attribute__((unused)))
{
    call_mark(handled++);
}

static void trapping(NO_ARGUMENTS)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = mark_signal}, NULL);
    for (int i = 0; i < 3; i++)
        raise(SIGTRAP);
    declare("returned", "mark", 0, 3);
}

static long milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void send_after(int number, long delay_ms)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay_ms * 1000000}, NULL);
}

/* A handled signal ends one wait, and an ignored one must not shorten the next. */
static void waiting(NO_ARGUMENTS)
{
    struct epoll_event event;
    int epoll = epoll_create1(0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL);
    send_after(SIGUSR1, 100);
    send_after(SIGWINCH, 500);
    CHECK(epoll_wait(epoll, &event, 1, 5000) == -1);
    for (long start = milliseconds(); milliseconds() - start < 300;)
        continue;
    long start = milliseconds();
    CHECK(epoll_wait(epoll, &event, 1, 300) == 0 && milliseconds() - start >= 300);
}

__attribute__((noinline, section("portable"))) static long portable_one(long x)
{
    return (x * 7 + 1) ^ (x >> 4);
}

__attribute__((noinline, section("portable"))) static long portable_two(long x)
{
    return (x * 11 + 2) ^ (x >> 5);
}

extern const char __start_portable[], __stop_portable[];

static long call_copy(const char *copy, long (*function)(long), long x)
{
    return ((long (*)(long))(copy + ((const char *)function - __start_portable)))(x);
}

/* As V8 does with its built-in functions, to have them near its own code. */
static void copying(NO_ARGUMENTS)
{
    size_t size = (size_t)(__stop_portable - __start_portable);
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, __start_portable, size);
    __builtin___clear_cache(copy, copy + size);
    CHECK(mprotect(copy, size, PROT_READ | PROT_EXEC) == 0);
    CHECK(call_copy(copy, portable_one, 2) == 15);
    await_word();
    CHECK(call_copy(copy, portable_two, 3) == 35);
}

static int share_memory(void *unused __attribute__((unused)))
{
    await_word();
    call_mark(1);
    return 0;
}

static void sharing(NO_ARGUMENTS)
{
    static char stack[1 << 16] __attribute__((aligned(16)));
    await_success(clone(share_memory, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL));
    call_mark(2);
}

/* Not even a tracer can write to a shared mapping of a file that is open for reading. */
static void sealing(char **arguments)
{
    Dl_info library;
    size_t size = (size_t)getpagesize();
    char *page = dlsym(RTLD_NEXT, arguments[0]);
    CHECK(dladdr(page, &library));
    page -= (size_t)page % size;
    CHECK(mmap(page, size, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED,
               open(library.dli_fname, O_RDONLY), page - (char *)library.dli_fbase) == page);
    await_word();
    call_mark(1);
}

static volatile sig_atomic_t received, stopping;

static void receive_signal(int number __attribute__((unused)))
{
    __atomic_add_fetch(&received, 1, __ATOMIC_SEQ_CST);
}

static void *receive(void *busy)
{
    while (!stopping) {
        if (busy)
            call_mark(1);
        CHECK(usleep(busy ? 1 : 1000) == 0 || errno == EINTR);
    }
    return NULL;
}

static void *send_signals(void *threads)
{
    for (int sent = 1; !stopping; sent++) {
        CHECK(pthread_kill(((pthread_t *)threads)[sent % 4], SIGRTMIN) == 0);
        for (long start = milliseconds(); received != sent && !stopping; usleep(20))
            CHECK(milliseconds() - start < 10000);
    }
    return NULL;
}

/* Each signal must arrive, once, before the next is sent. */
static void signalling(NO_ARGUMENTS)
{
    pthread_t threads[4];
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = receive_signal}, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(receive, (long)i % 2);
    pthread_t sender = start_thread(send_signals, (long)threads);
    await_word();
    for (int wanted = received + 20; received < wanted;)
        usleep(1000);
    stopping = 1;
    join_thread(sender);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        join_thread(threads[i]);
}

int main(int argc __attribute__((unused)), char **argv)
{
    static const struct scene scenes[] = {
        {"start", starting}, {"secretive", secretive}, {"load", loading}, {"deface", defacing},
        {"trap", trapping},  {"wait", waiting},        {"copy", copying}, {"share", sharing},
        {"seal", sealing},   {"signal", signalling},
    };
    return play_scene(argv, scenes, COUNT_OF(scenes));
}
