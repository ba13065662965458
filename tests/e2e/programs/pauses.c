/* pauses LAST: calls f0() and fLAST() every millisecond. For each byte of its input it says the
 * longest time between two rounds since it last said so. */
#include "marks.h"

#include <dlfcn.h>
#include <poll.h>
#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void call(int number)
{
    char name[32];
    snprintf(name, sizeof name, "f%d", number);
    int (*function)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, name);
    CHECK(function && function() == number);
}

int main(int argc, char **argv)
{
    char byte;
    double longest = 0, before = now();
    CHECK(argc == 2);
    SAY("ready\n");
    for (;;) {
        int asked = poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 1);
        call(0);
        call(atoi(argv[1]));
        double time = now();
        longest = time - before > longest ? time - before : longest;
        before = time;
        if (asked) {
            if (read(STDIN_FILENO, &byte, 1) != 1)
                return 0;
            SAY("pause %f\n", longest);
            longest = 0;
        }
    }
}
