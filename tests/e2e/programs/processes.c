/* Ways to make a process or a thread, and to end one. The x of a child process is 1000 or more. */
#include "marks.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static char *self;

static int child_work(void *first)
{
    call_marks((long)first, 5);
    return 0;
}

static void after_exec(char **arguments)
{
    call_marks(atol(arguments[0]), 5);
}

static void exec_self(const char *first)
{
    execl(self, self, "after-exec", first, NULL);
    CHECK(!"exec");
}

static void around(pid_t (*make_child)(void))
{
    call_marks(0, 5);
    await_success(make_child());
    call_marks(5, 5);
}

static pid_t make_by_fork(void)
{
    pid_t child = fork();
    if (child == 0) {
        child_work((void *)1000);
        exec_self("1100");
    }
    return child;
}

static pid_t make_by_vfork(void)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        call_mark(1000); // NOLINT(clang-analyzer-unix.Vfork): shared breakpoints are the point
        exec_self("1100");
    }
    declare("returned", "mark", 1000, 1001);
    return child;
}

static pid_t make_by_spawn(void)
{
    pid_t child;
    char *command[] = {self, (char *)"after-exec", (char *)"1000", NULL};
    CHECK(posix_spawn(&child, self, NULL, NULL, command, environ) == 0);
    return child;
}

static pid_t make_by_system_call(void)
{
    int dumpable = prctl(PR_GET_DUMPABLE);
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0)
        _exit(child_work((void *)1000) || prctl(PR_GET_DUMPABLE) != dumpable);
    return child;
}

static void making(char **arguments)
{
    static const struct {
        const char *name;
        pid_t (*make)(void);
    } ways[] = {{"fork", make_by_fork},
                {"vfork", make_by_vfork},
                {"posix_spawn", make_by_spawn},
                {"syscall", make_by_system_call}};
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (strcmp(arguments[0], ways[i].name) == 0)
            around(ways[i].make);
}

/* The kernel picks the ptrace event from the exit signal, which says nothing of shared memory. */
static void cloning(char **arguments)
{
    static _Alignas(16) char stack[256 * 1024];
    int flags = (strstr(arguments[0], "vm") ? CLONE_VM : 0) |
                (strstr(arguments[0], "vfork") ? CLONE_VFORK : 0) |
                (strstr(arguments[0], "sigchld") ? SIGCHLD : 0);
    call_marks(0, 5);
    await_success(clone(child_work, stack + sizeof stack, flags, (void *)1000));
    call_marks(5, 5);
}

/* As ssh-agent does. Only root can then get at its memory, and that of its children. */
static void secretive(char **arguments)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    call_marks(-5, 5);
    making(arguments);
}

static void without_address_space(NO_ARGUMENTS)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){4096, 4096}) == 0);
    for (long x = 0; x < 5; x++)
        call_mark(x);
    static const char ledger[] = "ledger returned mark 0 5\ndone\n";
    _exit(write(STDOUT_FILENO, ledger, sizeof ledger - 1) < 0);
}

static void through_shell(NO_ARGUMENTS)
{
    setenv("SELF", self, 1);
    call_marks(0, 5);
    CHECK(system("\"$SELF\" after-exec 1000 | cat") == 0);
}

static void orphan(NO_ARGUMENTS)
{
    int parent_alive[2];
    CHECK(pipe(parent_alive) == 0);
    call_marks(0, 5);
    if (fork() == 0) {
        char byte;
        close(parent_alive[1]);
        CHECK(read(parent_alive[0], &byte, 1) == 0);
        call_marks(1000, 5);
    }
}

static void many_children(NO_ARGUMENTS)
{
    pid_t children[40];
    call_marks(0, 5);
    for (size_t i = 0; i < COUNT_OF(children); i++)
        if ((children[i] = fork()) == 0)
            _exit(child_work((void *)(1000 + 5 * i)));
    for (size_t i = 0; i < COUNT_OF(children); i++)
        await_success(children[i]);
}

static void *thread_work(void *first)
{
    call_marks((long)first, 50);
    return NULL;
}

static void threads(NO_ARGUMENTS)
{
    pthread_t all[32];
    call_marks(-1, 1);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        all[i] = start_thread(thread_work, 50 * (long)i);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        join_thread(all[i]);
}

static void *outlive_leader(void *leader)
{
    join_thread((pthread_t)leader);
    call_marks(0, 5);
    await_success(make_by_system_call());
    SAY("done\n");
    return NULL;
}

static void leader_leaves(NO_ARGUMENTS)
{
    start_thread(outlive_leader, (long)pthread_self());
    pthread_exit(NULL);
}

static void exec_inside(long x __attribute__((unused)))
{
    exec_self("100");
}

static void *exec_from_thread(void *unused)
{
    call_around(0, exec_inside);
    return unused;
}

static void thread_execs(NO_ARGUMENTS)
{
    declare("abandoned", "mark_around", 0, 1);
    join_thread(start_thread(exec_from_thread, 0));
}

static void exec_fails(NO_ARGUMENTS)
{
    call_marks(0, 5);
    CHECK(execl("/no/such/program", "program", NULL) == -1 && errno == ENOENT);
    call_marks(5, 5);
}

static void exit_inside(long status)
{
    exit((int)status);
}

static void exits(char **arguments)
{
    call_around(atol(arguments[0]), exit_inside);
}

static void execs(NO_ARGUMENTS)
{
    call_around(0, exec_inside);
}

static pthread_barrier_t all_started;
static atomic_long progressed;

static void *stay_busy(void *unused)
{
    pthread_barrier_wait(&all_started);
    for (long x = 0;; x++) {
        call_mark(x % 1000);
        progressed += x == 5;
        if (x % 1000 == 999) /* at full speed, they would starve the whole machine */
            usleep(100000);
    }
    return unused;
}

/* Exits while all the threads are busy, once each has made progress. */
static void crowd(char **arguments)
{
    long count = atol(arguments[0]);
    pthread_barrier_init(&all_started, NULL, (unsigned)count);
    for (long i = 0; i < count; i++)
        start_thread(stay_busy, 0);
    while (progressed < count)
        usleep(1000);
}

int main(int argc __attribute__((unused)), char **argv)
{
    static const struct scene scenes[] = {
        {"make", making},
        {"clone", cloning},
        {"secretive", secretive},
        {"no-address-space", without_address_space},
        {"system", through_shell},
        {"orphan", orphan},
        {"many-children", many_children},
        {"threads", threads},
        {"leader-leaves", leader_leaves},
        {"thread-execs", thread_execs},
        {"exec-fails", exec_fails},
        {"after-exec", after_exec},
        {"exit", exits},
        {"exec", execs},
        {"crowd", crowd},
    };
    self = argv[0];
    return play_scene(argv, scenes, COUNT_OF(scenes));
}
