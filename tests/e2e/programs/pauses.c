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

int main(int argc, char **argv)
{
    char byte, name[32];
    CHECK(argc == 2);
    snprintf(name, sizeof name, "f%s", argv[1]);
    int (*first)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "f0");
    int (*last)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, name);
    int expected = atoi(argv[1]);
    CHECK(first && last);
    SAY("ready\n");
    double longest = 0, before = now();
    for (;;) {
        int asked = poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 1);
        CHECK(first() == 0 && last() == expected);
        double time = now();
        longest = time - before > longest ? time - before : longest;
        before = time;
        if (asked) {
            if (read(STDIN_FILENO, &byte, 1) != 1)
                return 0;
            SAY("pause %f\n", longest);
            longest = 0;
            before = now();
        }
    }
}
