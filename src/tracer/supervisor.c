#include "tracer/supervisor.h"

#include "base/common.h"

#include <poll.h>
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

int supervisor_run(pid_t tracer, int verdict)
{
    sigset_t signals;
    supervisor_signals(&signals);
    signal(SIGCHLD, SIG_DFL);
    struct pollfd waits[] = {{.fd = verdict, .events = POLLIN},
                             {.fd = signalfd(-1, &signals, SFD_CLOEXEC), .events = POLLIN}};
    while (!waits[0].revents) {
        struct signalfd_siginfo info;
        if (poll(waits, COUNT_OF(waits), -1) > 0 && waits[1].revents &&
            read(waits[1].fd, &info, sizeof info) == sizeof info)
            kill(tracer, (int)info.ssi_signo);
    }
    int status = W_EXITCODE(1, 0);
    if (read(verdict, &status, sizeof status) != sizeof status)
        waitpid(tracer, &status, 0);
    return status;
}
