/* Signals reach the program as they would untraced. */
#include "marks.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>

static volatile sig_atomic_t handled;
static siginfo_t last;

static void handle_with(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(number, &action, NULL) == 0);
}

static void count(int number __attribute__((unused)), siginfo_t *info,
                  void *context __attribute__((unused)))
{
    last = *info;
    handled++;
}

static void count_and_mark(int number, siginfo_t *info, void *context)
{
    call_mark(1000000 + handled);
    count(number, info, context);
}

static void declare_handled(void)
{
    declare("returned", "mark", 1000000, 1000000 + handled);
}

/* Signals arrive at every point of a call, also in its displaced instructions. */
static void timer(NO_ARGUMENTS)
{
    long x = 0;
    handle_with(SIGALRM, count_and_mark, SA_RESTART);
    for (int round = 0; round < 200; round++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 20 + round}, NULL);
        while (handled == round && x < 100 * (round + 1))
            call_mark(x++);
        while (handled == round)
            sched_yield();
    }
    declare("returned", "mark", 0, x);
    declare_handled();
}

static void raise_user_signal(long x __attribute__((unused)))
{
    raise(SIGUSR1);
}

static void alternate_stack(NO_ARGUMENTS)
{
    char memory[128 * 1024]; /* above the interrupted frames, unlike a nested call */
    CHECK(sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof memory}, NULL) == 0);
    handle_with(SIGUSR1, count_and_mark, SA_ONSTACK);
    for (long x = 0; x < 10; x++)
        call_around(x, raise_user_signal);
    CHECK(handled == 10 && sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    declare("returned", "mark_around", 0, 10);
    declare_handled();
}

static void own_trap(NO_ARGUMENTS)
{
    handle_with(SIGTRAP, count, 0);
    for (long x = 0; x < 5; x++) {
        call_marks(x, 1);
        raise(SIGTRAP);
        kill(getpid(), SIGTRAP);
    }
    CHECK(handled == 10 && last.si_code == SI_USER);
}

/* As a thread of a server does, and any handler with a full mask. */
static void all_blocked(NO_ARGUMENTS)
{
    sigset_t all, before;
    sigfillset(&all);
    handle_with(SIGUSR1, count, 0);
    sigprocmask(SIG_BLOCK, &all, &before);
    raise(SIGUSR1);
    call_marks(0, 5);
    CHECK(handled == 0);
    sigprocmask(SIG_SETMASK, &before, NULL);
    CHECK(handled == 1);
}

static void queued(NO_ARGUMENTS)
{
    handle_with(SIGRTMIN + 2, count_and_mark, 0);
    for (int value = 0; value < 10; value++) {
        CHECK(sigqueue(getpid(), SIGRTMIN + 2, (union sigval){.sival_int = value}) == 0);
        CHECK(last.si_value.sival_int == value && last.si_pid == getpid());
    }
    declare_handled();
}

static sigjmp_buf recovery;
static volatile char *guarded;

static void recover(int number, siginfo_t *info, void *context)
{
    count(number, info, context);
    siglongjmp(recovery, 1);
}

static void touch_guard(long x)
{
    guarded[x] = 1;
}

static void caught_fault(NO_ARGUMENTS)
{
    guarded = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle_with(SIGSEGV, recover, 0);
    for (volatile long x = 0; x < 5; x++) {
        if (!sigsetjmp(recovery, 1))
            call_around(x, touch_guard);
        CHECK(last.si_addr == guarded + x);
    }
    declare("abandoned", "mark_around", 0, 5);
}

static void stop_self(long x __attribute__((unused)))
{
    raise(SIGSTOP);
}

static void job_control(NO_ARGUMENTS)
{
    int status, progress[2];
    CHECK(pipe2(progress, O_NONBLOCK) == 0);
    pid_t child = fork();
    if (child == 0) {
        call_around(0, stop_self);
        _exit(write(progress[1], "x", 1) != 1);
    }
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    usleep(50000);
    CHECK(read(progress[0], &status, 1) == -1);
    kill(child, SIGCONT);
    await_success(child);
    declare("returned", "mark_around", 0, 1);
}

static void raise_signal(long number)
{
    raise((int)number);
}

static void die(char **arguments)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    call_around(atol(arguments[0]), raise_signal);
}

static void interrupted(NO_ARGUMENTS)
{
    handle_with(SIGUSR1, count, 0);
    call_around(1, raise_user_signal);
}

int main(int argc __attribute__((unused)), char **argv)
{
    static const struct scene scenes[] = {
        {"timer", timer},
        {"sigaltstack", alternate_stack},
        {"own-trap", own_trap},
        {"all-blocked", all_blocked},
        {"queued", queued},
        {"caught-fault", caught_fault},
        {"job-control", job_control},
        {"die", die},
        {"interrupted", interrupted},
    };
    return play_scene(argv, scenes, COUNT_OF(scenes));
}
