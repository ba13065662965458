/* The tracer proper: a process in a group of its own. The engines have a thread to themselves,
 * whose end frees the tracees that were not woken to be detached, and the output has another. */
#include "tracer/trace.h"

#include "base/clock.h"
#include "code/journal.h"
#include "engine/breakpoint/breakpoint.h"
#include "engine/patch/fast.h"
#include "sysdeps/syscalls.h"
#include "tracer/queue.h"
#include "tracer/supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREAD_STACK = 16 << 20,
    CRASH_STACK = 64 << 10,
    OUTPUT_GRACE_SECONDS = 3,
    MAX_CRASH_SECONDS = 10,
    SIGNAL_OVERDUE = SIGURG,
};

static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

/* What signal handlers need. */
static volatile sig_atomic_t leaving, released, crash_signal, has_landed;
static sigjmp_buf crash_landing;
static pthread_t engine_thread;
static sem_t news; /* for the main thread: of a crash, and of the release */

struct run {
    const struct trace_config *config;
    struct queue *queue;
    struct core *core;
    struct fast *fast;     /* or NULL */
    struct launch *launch; /* or NULL */
    sigset_t mask;         /* for the thread that takes signals */
    pthread_t output_thread;
    bool has_output_thread;

    /* From the engines' thread. */
    struct error *error;
    uint64_t end_ns;
    bool keeps;
    bool is_done; /* atomic */
};

static void on_leave(int number)
{
    int saved = errno;
    if (released) { /* only the output is left, and its reader may have stalled */
        signal(SIGALRM, SIG_DFL);
        alarm(OUTPUT_GRACE_SECONDS);
    } else if (!leaving) {
        leaving = number;
        raise(SIGCHLD);
    }
    errno = saved;
}

/* Abandons whatever the engines' thread is doing. */
static void land(void)
{
    has_landed = true;
    siglongjmp(crash_landing, 1);
}

static void on_overdue(int number)
{
    (void)number;
    if (crash_signal && !released && !has_landed)
        land();
}

/* Only the engines' thread can detach. It is sound if the output thread has crashed, or if the
 * signal comes from kill(), so it then ends its step first and leaves in the usual way. */
static void on_crash(int number, siginfo_t *info, void *context)
{
    (void)context;
    bool is_sent = info->si_code == SI_USER || info->si_code == SI_QUEUE;
    bool is_own = !is_sent && pthread_equal(pthread_self(), engine_thread);
    if (released || (is_own && has_landed)) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    if (!crash_signal)
        leaving = crash_signal = number;
    sem_post(&news);
    if (is_own)
        land();
    pthread_kill(engine_thread, SIGCHLD);
    if (!is_sent)
        for (;;)
            pause();
}

static void use_crash_stack(void *stack)
{
    sigaltstack(
        &(stack_t){.ss_sp = stack, .ss_size = CRASH_STACK, .ss_flags = stack ? 0 : SS_DISABLE},
        NULL);
}

static struct error *start_thread(pthread_t *thread, void *(*function)(void *), struct run *run)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    int failure = pthread_create(thread, &attributes, function, run);
    pthread_attr_destroy(&attributes);
    return failure ? error_from_errno(failure, "cannot start a thread") : NULL;
}

static void *run_output(void *argument)
{
    struct run *run = argument;
    char crash_stack[CRASH_STACK];
    use_crash_stack(crash_stack);
    sigset_t own;
    sigemptyset(&own);
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaddset(&own, crashes[i]);
    pthread_sigmask(SIG_UNBLOCK, &own, NULL);
    queue_run(run->queue);
    use_crash_stack(NULL);
    return NULL;
}

static void trace(struct run *run)
{
    struct sigaction action = {.sa_sigaction = on_crash,
                               .sa_flags = SA_ONSTACK | SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        sigaction(crashes[i], &action, NULL);
    signal(SIGNAL_OVERDUE, on_overdue);
    pthread_sigmask(SIG_SETMASK, &run->mask, NULL);
    run->error = core_start(run->core, run->launch);
    if (run->config->duration_ns)
        queue_set_deadline(run->queue, clock_now_ns() + run->config->duration_ns);
    if (!run->error)
        run->error = core_run(run->core, &leaving);
    queue_set_deadline(run->queue, 0);
    core_release(run->core, false);
    run->end_ns = clock_now_ns();
    queue_close(run->queue);
}

static void *run_engines(void *argument)
{
    struct run *run = argument;
    char crash_stack[CRASH_STACK];
    engine_thread = pthread_self();
    use_crash_stack(crash_stack);
    if (!sigsetjmp(crash_landing, 1))
        trace(run);
    else if (!run->end_ns)
        core_release(run->core, true);
    released = true;
    use_crash_stack(NULL);
    bool keeps = run->keeps = core_must_keep(run->core);
    __atomic_store_n(&run->is_done, true, __ATOMIC_RELEASE);
    sem_post(&news);
    if (keeps)
        core_keep();
    if (crash_signal) /* a thread's usual end frees memory, under a lock that may be lost */
        syscall(SYS_exit, 0);
    return NULL;
}

/* The command has been forked by now, and inherits none of this. */
static void become_tracer(pid_t supervisor, sigset_t *mask)
{
    static const int ignored[] = {SIGPIPE, SIGXFSZ, SIGTTOU, SIGTTIN, SIGTSTP};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigset_t requests;
    supervisor_signals(&requests);
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigismember(&requests, number) == 1)
            sigaction(number, &(struct sigaction){.sa_handler = on_leave}, NULL);
    sigemptyset(mask);
    sigaddset(mask, SIGCHLD);

    setpgid(0, 0);
    prctl(PR_SET_NAME, "lt-tracer"); /* so that `killall -9 ltrace` reaches only the supervisor */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != supervisor)
        leaving = SIGTERM;

    supervisor_raise_file_limit();
    mallopt(M_ARENA_MAX, 1);
}

/* After a crash, the engines' thread may wait for a lock that is never given back. It has a second
 * to end its step. Should the detach hang too, our death frees the tracees, and the supervisor
 * repairs their code. */
static void await_release(struct run *run, pthread_t thread)
{
    while (sem_wait(&news) != 0)
        continue;
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec++;
    for (int seconds = 0; !__atomic_load_n(&run->is_done, __ATOMIC_ACQUIRE);) {
        if (sem_clockwait(&news, CLOCK_MONOTONIC, &deadline) == 0 || errno != ETIMEDOUT)
            continue;
        pthread_kill(thread, ++seconds < MAX_CRASH_SECONDS ? SIGNAL_OVERDUE : SIGKILL);
        deadline.tv_sec++;
    }
}

static struct error *run_to_release(struct run *run, pthread_t *thread)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    sem_init(&news, 0, 0);
    struct error *error = start_thread(&run->output_thread, run_output, run);
    run->has_output_thread = !error;
    if (error || (error = start_thread(thread, run_engines, run))) {
        queue_close(run->queue);
        return error;
    }
    await_release(run, *thread);
    if (!run->keeps)
        pthread_join(*thread, NULL);
    return run->error;
}

static int conclude(struct run *run, struct trace_viewer *viewer, struct error *error)
{
    int interruption = leaving, status;
    released = true;
    pthread_sigmask(SIG_SETMASK, &run->mask, NULL);
    if (crash_signal) {
        static const char message[] =
            "ltrace: the tracer has crashed and detached; the traced program runs on\n";
        (void)!write(STDERR_FILENO, message, sizeof message - 1);
        return W_EXITCODE(0, crash_signal);
    }
    if (run->has_output_thread)
        pthread_join(run->output_thread, NULL);
    if (!error && !(error = viewer->finish(viewer, run->end_ns))) {
        core_report_gaps(run->core);
        if (run->fast)
            fast_report(run->fast);
    }
    if (error) {
        report_error(viewer->reporter, error);
        return W_EXITCODE(1, 0);
    }
    return core_command_status(run->core, &status) ? status : W_EXITCODE(0, interruption);
}

/* The tracees' seccomp filter needs a tracer, so we stay, unseen, for as long as they do. */
static void stay_behind(pthread_t thread, int verdict, int status)
{
    sigset_t requests;
    supervisor_signals(&requests);
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigismember(&requests, number) == 1)
            signal(number, SIG_IGN);
    (void)!write(verdict, &status, sizeof status);
    syscall(__NR_close_range, 0, ~0U, 0);
    (void)!chdir("/");
    pthread_join(thread, NULL);
}

static int run_tracer(const struct trace_config *config, struct trace_viewer *viewer,
                      const sigset_t *command_mask, pid_t supervisor, int verdict)
{
    struct launch launch;
    struct run run = {.config = config,
                      .queue = queue_new(config, viewer, &leaving),
                      .launch = config->command ? &launch : NULL};
    struct launch_request request = {config->command, config->user,
                                     core_uses_seccomp(config) ? &config->syscalls : NULL,
                                     command_mask};
    struct error *error = syscall_check_patterns(&config->syscalls);
    run.core = core_new(config, queue_consumer(run.queue), queue_reporter(run.queue));
    breakpoint_engine_add(run.core);
    if (!error && config->engine != CHOOSE_BREAKPOINTS)
        error = fast_new(run.core, &run.fast);
    if (!error && config->command)
        error = launch_prepare(&request, &launch);
    pid_t foreground = getpgrp();
    become_tracer(supervisor, &run.mask);
    int terminal = viewer->wants_terminal ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1;
    bool has_terminal = tcgetpgrp(terminal) == foreground && tcsetpgrp(terminal, getpgrp()) == 0;

    pthread_t thread = {0};
    if (!error)
        error = run_to_release(&run, &thread);
    int status = conclude(&run, viewer, error);
    if (has_terminal)
        tcsetpgrp(terminal, foreground);
    if (run.keeps)
        stay_behind(thread, verdict, status);
    if (crash_signal) /* nothing else can be trusted to run */
        raise(crash_signal);
    core_free(run.core);
    if (run.fast)
        fast_free(run.fast);
    queue_free(run.queue);
    return status;
}

int trace_run(const struct trace_config *config, struct trace_viewer *viewer, bool *is_tracer)
{
    sigset_t blocked, before;
    supervisor_signals(&blocked);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    journal_open();
    int verdict[2];
    pid_t supervisor = getpid(), tracer = pipe2(verdict, O_CLOEXEC) == 0 ? fork() : -1;
    *is_tracer = tracer == 0;
    if (tracer < 0) {
        report_error(viewer->reporter, error_from_errno(errno, "cannot start the tracer"));
        return W_EXITCODE(1, 0);
    }
    close(verdict[*is_tracer ? 0 : 1]);
    journal_take_side(*is_tracer);
    return *is_tracer ? run_tracer(config, viewer, &before, supervisor, verdict[1])
                      : supervisor_run(tracer, verdict[0], viewer->reporter);
}
