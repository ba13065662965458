#include "tracer/supervisor.h"

#include "code/journal.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

void supervisor_signals(sigset_t *signals)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    sigemptyset(signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(signals, numbers[i]);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* not under nohup */
        sigaddset(signals, SIGHUP);
}

void supervisor_raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int supervisor_run(pid_t tracer, int verdict, struct reporter *reporter)
{
    sigset_t signals;
    supervisor_signals(&signals);
    signal(SIGCHLD, SIG_DFL);
    supervisor_raise_file_limit();
    struct pollfd waits[] = {{.fd = verdict, .events = POLLIN},
                             {.fd = signalfd(-1, &signals, SFD_CLOEXEC), .events = POLLIN},
                             {.events = POLLIN}};
    while (!waits[0].revents) {
        struct signalfd_siginfo info;
        waits[2].fd = journal_socket();
        if (poll(waits, COUNT_OF(waits), -1) > 0 && waits[1].revents &&
            read(waits[1].fd, &info, sizeof info) == sizeof info)
            kill(tracer, (int)info.ssi_signo);
        if (waits[2].revents)
            journal_receive();
    }
    int status = W_EXITCODE(1, 0);
    if (read(verdict, &status, sizeof status) == sizeof status)
        return status;

    struct repair repair = journal_repair();
    waitpid(tracer, &status, 0);
    if (repair.failed)
        report(reporter,
               "the tracer was killed, and %zu of its breakpoints cannot be taken out; "
               "restart the program soon",
               repair.failed);
    else if (repair.restored)
        report(reporter, "the tracer was killed; its breakpoints have been taken out");
    return status;
}
