/* Programs that call a library far more often than breakpoints can bear. Each says at its end
 * whether it has been given the agent. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long rounds;
static volatile long sink;

static void hot(void)
{
    sink = (long)getenv("HOT");
}

static void *work(void *unused)
{
    for (long i = 0; i < rounds; i++)
        hot();
    return unused;
}

static void in_threads(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void forking(void)
{
    for (int i = 0; i < 8; i++) {
        if (fork() == 0) {
            work(NULL);
            _exit(0);
        }
        work(NULL);
    }
    while (wait(NULL) > 0)
        continue;
}

static void on_alarm(int number)
{
    sink = number;
}

/* A signal puts a thread that has just passed a breakpoint back before it. */
static void among_signals(void)
{
    signal(SIGALRM, on_alarm);
    ualarm(1000, 1000);
    in_threads();
    ualarm(0, 0);
}

static void writing(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    for (long i = 1; i <= rounds; i++) {
        umask((mode_t)i);
        printf("<%ld>\n", i);
    }
}

/* The message must outlast the loading of the agent. */
static void keeping_dlerror(void)
{
    if (dlopen("/no/such/library", RTLD_NOW))
        abort();
    work(NULL);
    const char *message = dlerror();
    puts(message ? message : "no message");
}

static void forbid(unsigned number)
{
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, program}))
        abort();
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void hot_syscall(void)
{
    sink = syscall(SYS_getppid);
}

/* Is hot until the file "cool" is there, and then calm until "stop" is. All along it makes a rare
 * call, with its number. */
static void cooling(void (*call)(void))
{
    long calls = 0, rare = 0;
    bool is_cool = false;
    for (double next = now(); true; calls++) {
        call();
        if (is_cool)
            usleep(50000);
        if ((is_cool || calls % 64 == 0) && now() > next) {
            next = now() + 0.2;
            umask((mode_t)++rare);
            is_cool = access("cool", F_OK) == 0;
            if (access("stop", F_OK) == 0)
                break;
        }
    }
    printf("%ld calls, %ld rare\n", calls + 1, rare);
}

static void *brief(void *unused)
{
    for (int i = 0; i < 50; i++)
        hot();
    return unused;
}

static void in_a_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, brief, NULL);
    pthread_join(thread, NULL);
}

static bool has_agent(void)
{
    char line[512];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        found |= strstr(line, "memfd:") != NULL;
    if (maps)
        fclose(maps);
    return found;
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (argc > 3)
        forbid(!strcmp(argv[3], "reboot")  ? SYS_reboot
               : !strcmp(argv[3], "futex") ? SYS_futex
                                           : SYS_memfd_create);
    if (!strcmp(mode, "threads"))
        in_threads();
    else if (!strcmp(mode, "forks"))
        forking();
    else if (!strcmp(mode, "signals"))
        among_signals();
    else if (!strcmp(mode, "writes"))
        writing();
    else if (!strcmp(mode, "dlerror"))
        keeping_dlerror();
    else if (!strcmp(mode, "cools"))
        cooling(hot);
    else if (!strcmp(mode, "syscalls"))
        cooling(hot_syscall);
    else if (!strcmp(mode, "brief"))
        cooling(in_a_thread);
    else
        work(NULL);
    puts(has_agent() ? "agent" : "no agent");
    return 0;
}
