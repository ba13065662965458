/* nap [pause]: waits until SIGUSR1 ends that, and says how much of its 1000 seconds was left. */
#include "marks.h"

#include <signal.h>
#include <time.h>

static void on_signal(int number)
{
    (void)number;
}

int main(int argc, char **argv __attribute__((unused)))
{
    struct timespec left = {0};
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    SAY("ready\n");
    int result = argc > 1 ? pause() : nanosleep(&(struct timespec){1000, 0}, &left);
    CHECK(result == -1 && errno == EINTR);
    SAY("%ld.%09ld left\n", (long)left.tv_sec, left.tv_nsec);
    return 0;
}
