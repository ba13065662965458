/* Scenes for a program that has the fast engine's agent inside it. */
#include "marks.h"

#include <dirent.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define OPAQUE __attribute__((noinline, used))

enum { MOST_THREADS = 8, APART = 100000000 };

static void run_threads(void *(*work)(void *), long count)
{
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < count; i++)
        threads[i] = start_thread(work, i);
    for (long i = 0; i < count; i++)
        join_thread(threads[i]);
}

static void belongings(NO_ARGUMENTS)
{
    for (char **entry = environ; *entry; entry++)
        SAY("%s\n", *entry);
    DIR *descriptors = opendir("/proc/self/fd");
    CHECK(descriptors);
    for (struct dirent *entry; (entry = readdir(descriptors));)
        SAY("descriptor %s\n", entry->d_name);
    closedir(descriptors);
    sigset_t mask;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    for (int number = 1; number < NSIG; number++)
        SAY("%d", sigismember(&mask, number));
    SAY("\n%s\n", dlerror() ? "an error of the loader" : "no error");
}

static void fail(int number)
{
    _exit(number);
}

/* The tracer is told that mark() takes a string. */
static void bad_pointers(NO_ARGUMENTS)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *past_the_file = mmap(NULL, page, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    memset(pages, 'x', page);
    memcpy(pages + 2 * page, "gone", sizeof "gone");
    mprotect(pages + page, page, PROT_NONE);
    signal(SIGSEGV, fail);
    signal(SIGBUS, fail);
    call_mark((long)(pages + 2 * page));
    mprotect(pages + 2 * page, page, PROT_NONE);
    call_mark((long)(pages + 2 * page));

    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGSEGV);
    sigaddset(&mask, SIGBUS);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    const long pointers[] = {(long)(pages + page - 3), 1,        (long)(pages + page),
                             (long)past_the_file,      1L << 60, -8};
    for (size_t i = 0; i < COUNT_OF(pointers); i++)
        call_mark(pointers[i]);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    CHECK(sigismember(&mask, SIGSEGV) && sigismember(&mask, SIGBUS));
    CHECK(signal(SIGSEGV, SIG_DFL) == fail && signal(SIGBUS, SIG_DFL) == fail);
}

OPAQUE static void *find_next(const char *name)
{
    return dlsym(RTLD_NEXT, name);
}

static void tail_dlsym(NO_ARGUMENTS)
{
    for (long x = 0; x < 3; x++) {
        long (*found)(long) = (long (*)(long))find_next("mark");
        CHECK(found && found(x) == MARK_RESULT(x));
    }
}

static void end_abruptly(char **arguments)
{
    for (long x = 0; x < 5000; x++)
        call_mark(x);
    if (strcmp(arguments[0], "exec") == 0)
        execlp("true", "true", NULL);
    if (strcmp(arguments[0], "kill") == 0)
        raise(SIGKILL);
    if (strcmp(arguments[0], "crash") == 0)
        *(volatile long *)arguments[1] = 0;
    _exit(0);
}

static long calls_each;

static void *flood_thread(void *index)
{
    call_marks((long)index * APART, calls_each);
    return NULL;
}

/* flood THREADS CALLS: waits for a byte or the end of its input first. */
static void flood(char **arguments)
{
    char byte;
    SAY("process %d\n", getpid());
    CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
    calls_each = atol(arguments[1]);
    run_threads(flood_thread, atol(arguments[0]));
}

/* One call instruction serves before and after the wait. A child then makes calls too. */
static void flood_and_fork(NO_ARGUMENTS)
{
    char byte;
    for (long x = 0; x < 3000000; x++) {
        call_mark(x);
        if (x == 10) {
            SAY("process %d\n", getpid());
            CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
        }
        pid_t child = x == 11 ? fork() : -1;
        if (child == 0)
            _exit(mark(x) != MARK_RESULT(x));
        if (x == 11)
            await_success(child);
    }
}

static void *take_turns(void *unused)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static long next;
    for (int i = 0; i < 5000; i++) {
        pthread_mutex_lock(&lock);
        call_mark(next++);
        pthread_mutex_unlock(&lock);
        if (i % 500 == 0)
            usleep(100);
    }
    return unused;
}

static void turns(NO_ARGUMENTS)
{
    run_threads(take_turns, 4);
}

/* Most words are small, so that they pass for sizes, kinds and positions. */
static void scribble(char **arguments)
{
    call_marks(0, 100);
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512] = "", *rest;
    while (maps && fgets(line, sizeof line, maps) && !strstr(line, "rings"))
        continue;
    CHECK(strstr(line, "rings"));
    unsigned *start = (unsigned *)strtoul(line, &rest, 16);
    size_t words = (strtoul(rest + 1, NULL, 16) - (unsigned long)start) / sizeof *start;
    srandom((unsigned)atoi(arguments[0]));
    for (int round = 0; round < 20; round++) {
        for (size_t i = 0; i < words / 16; i++) {
            long bits = random();
            start[i] = (unsigned)(bits % 8 ? bits >> 8 & 0x78 : bits) * (i % 2 == 0 || round % 2);
        }
        usleep(5000);
    }
}

enum { SIGNALS = 400 };
static atomic_long received;

static void on_queued(int number, siginfo_t *info, void *context __attribute__((unused)))
{
    void *frames[16];
    CHECK(number == SIGRTMIN && info->si_code == SI_QUEUE && info->si_pid == getpid());
    CHECK(info->si_value.sival_int == received);
    int count = backtrace(frames, COUNT_OF(frames));
    Dl_info outermost;
    CHECK(count > 4 && dladdr(frames[count - 1], &outermost));
    call_mark(APART + received);
    received++;
}

static void *send_signals(void *thread)
{
    for (int i = 0; i < SIGNALS; i++) {
        CHECK(pthread_sigqueue((pthread_t)thread, SIGRTMIN, (union sigval){.sival_int = i}) == 0);
        while (i % 2 && received <= i)
            usleep(20);
    }
    return NULL;
}

/* Most of them come while the thread is in the agent. */
static void signals(NO_ARGUMENTS)
{
    void *frame;
    backtrace(&frame, 1); /* which loads the unwinder */
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_queued, .sa_flags = SA_SIGINFO},
              NULL);
    pthread_t sender = start_thread(send_signals, (long)pthread_self());
    long calls = 0;
    while (received < SIGNALS)
        call_mark(calls++ % APART);
    join_thread(sender);
    SAY("%ld calls\n", calls + SIGNALS);
}

static void confine(char **arguments)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    if (strcmp(arguments[0], "strict") == 0) {
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    } else {
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0);
    }
    for (long i = 0; i < 50000; i++)
        call_mark(i ? (long)"inside" : 1);
    syscall(SYS_exit, write(STDOUT_FILENO, "done\n", 5) != 5);
}

OPAQUE static long load_first(const long *pointer)
{
    return *pointer * 7 + 1000;
}

static long *guarded;

static void on_fault(int number __attribute__((unused)), siginfo_t *info, void *context)
{
    void *frames[16];
    int count = backtrace(frames, COUNT_OF(frames));
    CHECK(context && info->si_addr == guarded && count > 5);
    CHECK((size_t)((char *)frames[2] - (char *)load_first) <= 4);
    mprotect(guarded, 1, PROT_READ);
}

static void first_instruction_faults(NO_ARGUMENTS)
{
    guarded = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    for (int i = 0; i < 6; i++) {
        mprotect(guarded, 1, i % 2 ? PROT_NONE : PROT_READ);
        CHECK(load_first(guarded) == 1000);
    }
}

static sigjmp_buf landing;

static void on_overflow(int number)
{
    siglongjmp(landing, number);
}

OPAQUE static long descend(long depth)
{
    volatile char room[64];
    room[0] = (char)mark_tail(depth);
    return depth < APART ? descend(depth + 1) + room[0] : 0;
}

/* The agent has the deepest frames, so it is the one to overflow. */
static void overflow(NO_ARGUMENTS)
{
    static char stack[1 << 16];
    setrlimit(RLIMIT_STACK, &(struct rlimit){256 << 10, 256 << 10});
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_overflow, .sa_flags = SA_ONSTACK},
              NULL);
    if (!sigsetjmp(landing, 1))
        descend(0);
    signal(SIGUSR1, on_overflow);
    if (!sigsetjmp(landing, 1))
        CHECK(raise(SIGUSR1) != 0);
    call_marks(0, 10);
}

static void *load_stuck(void *path)
{
    return dlopen(path, RTLD_NOW);
}

static void *keep_calling(void *unused)
{
    for (long x = 0;; x++) {
        call_mark(x);
        usleep(20000);
    }
    return unused;
}

/* One thread stays in the loader, which waits for the pipe that it is told to load. */
static void stuck_loader(char **arguments)
{
    char byte;
    for (int i = 0; i < 200; i++)
        start_thread(keep_calling, 0);
    start_thread(load_stuck, (long)arguments[0]);
    SAY("process %d\n", getpid());
    CHECK(read(STDIN_FILENO, &byte, 1) >= 0);
    _exit(0);
}

int main(int argc __attribute__((unused)), char **argv)
{
    static const struct scene scenes[] = {
        {"belongings", belongings},
        {"bad-pointers", bad_pointers},
        {"tail-dlsym", tail_dlsym},
        {"end", end_abruptly},
        {"flood", flood},
        {"flood-and-fork", flood_and_fork},
        {"turns", turns},
        {"scribble", scribble},
        {"signals", signals},
        {"confine", confine},
        {"fault", first_instruction_faults},
        {"overflow", overflow},
        {"stuck-loader", stuck_loader},
    };
    return play_scene(argv, scenes, COUNT_OF(scenes));
}
