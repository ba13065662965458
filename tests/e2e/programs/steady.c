/* steady [FEATURE...]: a program to attach to, which checks itself until its input ends.
 *
 * Features: "busy" (threads that call without a pause), "churn" (threads that make threads and
 * processes, and load ./libplugin.so), "confined" (seccomp kills it for mapping or protecting
 * memory), "chroot" (into the current folder) and "leaderless" (the main thread exits).
 *
 * With "frantic", busy threads do nothing but call.
 *
 * It says "ok" when it starts and after each request:
 *   p  waits until every thread has made progress, and calls mark() itself
 *   b  blocks inside mark_around() until the next byte
 *   e  executes itself anew */
#include "marks.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Each thread counts x up, modulo this. */
enum { PERIOD = 1 << 24, MOST_WORKERS = 8 };

static struct worker {
    void (*step)(long x);
    atomic_ulong steps;
} workers[MOST_WORKERS];
static long worker_count;
static char **command;

/* Some microseconds between steps keep the fast engine's trace short enough to read. */
static int dawdling = 30000;

/* Keeps an exec from leaving a child behind, and from making pthread_create() fail with EAGAIN. */
static pthread_rwlock_t children = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void *call_once(void *x)
{
    call_mark((long)x);
    return x;
}

static void make_thread(long x)
{
    pthread_rwlock_rdlock(&children);
    pthread_t thread = start_thread(call_once, x);
    pthread_rwlock_unlock(&children);
    CHECK(join_thread(thread) == (void *)x);
}

static void make_process(long x)
{
    pid_t child;
    char *child_command[] = {command[0], (char *)"child", NULL};
    pthread_rwlock_rdlock(&children);
    if (x % 3 == 0) {
        CHECK(posix_spawn(&child, command[0], NULL, NULL, child_command, environ) == 0);
    } else if ((child = fork()) == 0) {
        call_mark(x);
        _exit(x % 3 == 1 ? 0 : execv(command[0], child_command));
    }
    await_success(child);
    pthread_rwlock_unlock(&children);
}

static void load_plugin(long x)
{
    void *plugin = dlopen("libplugin.so", RTLD_LAZY);
    long (*function)(long) = plugin ? (long (*)(long))dlsym(plugin, "mark_other") : NULL;
    CHECK(function && function(x) == MARK_RESULT(x) && dlclose(plugin) == 0);
}

static void nest(long x)
{
    call_around(x, call_mark);
}

static void *work(void *index)
{
    struct worker *worker = &workers[(long)index];
    for (;; worker->steps++) {
        worker->step((long)(worker->steps % PERIOD));
        for (volatile int left = dawdling; left > 0; left--)
            continue;
    }
    return NULL;
}

static void add_worker(void (*step)(long))
{
    workers[worker_count].step = step;
    start_thread(work, worker_count++);
}

static void prove_progress(void)
{
    static long x;
    for (struct worker *worker = workers; worker < workers + worker_count; worker++)
        for (unsigned long seen = worker->steps; worker->steps - seen < 2;)
            usleep(200);
    for (int i = 0; i < 5; i++)
        call_mark(x++);
}

static void confine(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mmap, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mprotect, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_munmap, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_memfd_create, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {COUNT_OF(rules), rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static int next_request(void)
{
    char request = 0;
    SAY("ok\n");
    CHECK(read(STDIN_FILENO, &request, 1) >= 0);
    return request;
}

static void block(long x __attribute__((unused)))
{
    next_request();
}

static void *serve(void *unused)
{
    for (int request; (request = next_request());) {
        if (request == 'b')
            call_around(0, block);
        if (request == 'p')
            prove_progress();
        if (request == 'e') {
            pthread_rwlock_wrlock(&children);
            CHECK(execv(command[0], command) == 0);
        }
    }
    pthread_rwlock_wrlock(&children);
    SAY("done\n");
    _exit(0);
    return unused;
}

static int has(const char *feature)
{
    for (char **word = command + 1; *word; word++)
        if (strcmp(*word, feature) == 0)
            return 1;
    return 0;
}

int main(int argc __attribute__((unused)), char **argv)
{
    command = argv;
    if (has("child"))
        return mark(0) != MARK_RESULT(0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* fails without Yama */
    if (has("frantic"))
        dawdling = 0;
    if (has("busy")) {
        add_worker(call_mark);
        add_worker(nest);
    }
    if (has("churn")) {
        add_worker(make_thread);
        add_worker(make_process);
        add_worker(load_plugin);
    }
    if (has("chroot"))
        CHECK(chroot(".") == 0);
    if (has("confined"))
        confine();
    if (has("leaderless")) {
        start_thread(serve, 0);
        pthread_exit(NULL);
    }
    serve(NULL);
}
