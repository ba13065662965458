/* Calls that do not return, but are left. With an argument, that many exceptions come first. */
#include <csetjmp>
#include <cstdlib>
#include <unistd.h>

#define TRACED extern "C" __attribute__((noinline, weak))

static std::jmp_buf way_out;

TRACED void throws(int ms)
{
    usleep(ms * 1000);
    throw ms;
}

TRACED void jumps(int ms)
{
    usleep(ms * 1000);
    std::longjmp(way_out, 1);
}

TRACED int passes(void (*function)(int), int ms)
{
    function(ms);
    return usleep(0) + 1;
}

TRACED int catches(int ms)
{
    try {
        throws(ms);
    } catch (int) {
        usleep(ms * 1000);
    }
    return 1;
}

TRACED int recurses(int depth)
{
    volatile int inner = depth ? recurses(depth - 1) : usleep(100000);
    return inner + 1;
}

int main(int argc, char **argv)
{
    for (int left = argc > 1 ? atoi(argv[1]) : 0; left; left--)
        catches(0);
    try {
        passes(throws, 200);
    } catch (int) {
    }
    catches(201);
    if (!setjmp(way_out))
        passes(jumps, 202);
    if (!setjmp(way_out))
        jumps(0);
    try {
        throws(0);
    } catch (int) {
    }
    recurses(30);
    usleep(300000);
}
