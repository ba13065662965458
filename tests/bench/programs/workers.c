/* usage: workers COUNT. Each calls getenv every 50 ms until the input ends, and then prints the
 * longest time by which it was late, in seconds. */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { PERIOD_MS = 50 };

const char *volatile found;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void work(void)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    double longest = 0;
    for (double last = now(); poll(&input, 1, PERIOD_MS) == 0;) {
        found = getenv("a");
        double late = now() - last - PERIOD_MS / 1e3;
        longest = late > longest ? late : longest;
        last = now();
    }
    dprintf(STDOUT_FILENO, "%f\n", longest);
}

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 1; left > 0; left--) {
        if (!fork()) {
            work();
            return 0;
        }
        usleep(1000);
    }
    dprintf(STDOUT_FILENO, "ready\n");
    while (wait(NULL) > 0)
        continue;
}
