/* Calls of the functions work_*, for the agent to add up, or to drop unless they are slow or fail.
 */
#include "marks.h"

#include <setjmp.h>
#include <time.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

enum { SLOW_MS = 60, MANY = 3000 };

static jmp_buf back;

static void nap(long ms)
{
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
}

/* Fails if `text` starts with "bad", and spoils it. */
APART int work_on(char *text, long ms)
{
    int fails = !strncmp(text, "bad", 3);
    text[0] = '#';
    if (ms)
        nap(ms);
    errno = fails ? EINVAL : 0;
    return -fails;
}

APART int work_around(void (*body)(void), long ms)
{
    body();
    nap(ms);
    return 0;
}

/* By its name, it stays on a breakpoint. */
APART int work_thunk(void (*body)(void), long ms)
{
    body();
    nap(ms);
    return 1;
}

APART int work_deep(long depth, long ms)
{
    int result = depth ? work_deep(depth - 1, ms) : work_on((char[]){"bottom"}, ms);
    __asm__ volatile("" : "+r"(result));
    return result;
}

APART int work_fork(long ms)
{
    nap(ms);
    return fork() == 0;
}

static void do_work(const char *text, long ms)
{
    char own[512];
    snprintf(own, sizeof own, "%s", text);
    work_on(own, ms);
}

static APART void quick_calls(void)
{
    for (int i = 0; i < MANY; i++)
        do_work("quick", 0);
}

static APART void slow_call(void)
{
    do_work("slow", SLOW_MS);
    do_work("bad", 0);
    quick_calls();
}

static APART void around_slow_call(void)
{
    CHECK(work_around(slow_call, SLOW_MS) == 0);
}

static APART void thunk_around(void)
{
    CHECK(work_thunk(around_slow_call, SLOW_MS) == 1);
}

static void nested(NO_ARGUMENTS)
{
    char text[300] = "bad";
    memset(text + 3, 'x', sizeof text - 4);
    quick_calls();
    around_slow_call();
    do_work(text, SLOW_MS);
}

static void mixed(NO_ARGUMENTS)
{
    work_around(thunk_around, SLOW_MS);
}

static void deep(NO_ARGUMENTS)
{
    work_deep(MANY, SLOW_MS);
}

static APART void jump_back(void)
{
    do_work("quick", 0);
    longjmp(back, 1);
}

/* The time after a jump is not the abandoned call's. */
static void jumps(NO_ARGUMENTS)
{
    if (!setjmp(back))
        work_around(jump_back, 0);
    nap(SLOW_MS);
    do_work("slow", SLOW_MS);
}

static void forks(NO_ARGUMENTS)
{
    if (work_fork(SLOW_MS)) {
        do_work("bad child", SLOW_MS);
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
}

static APART void hang(void)
{
    SAY("hanging\n");
    do_work("hung", 1000 * 1000);
}

static void hangs(NO_ARGUMENTS)
{
    work_around(hang, 0);
}

/* Both reach work_on with the same stack pointer and return address. */
static APART void by_left(void)
{
    do_work("left", 0);
    __asm__ volatile("");
}

static APART void by_right(void)
{
    do_work("right", 0);
    __asm__ volatile("");
}

static void two_ways(NO_ARGUMENTS)
{
    for (int i = 0; i < 30; i++)
        (i % 3 ? by_left : by_right)();
}

/* The first round lets the tracer supply all that the second needs. */
static void on_request(NO_ARGUMENTS)
{
    for (long rounds; scanf("%ld", &rounds) == 1; SAY("made %ld\n", rounds))
        for (long i = 0; i < rounds; i++)
            quick_calls();
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"nested", nested}, {"mixed", mixed}, {"deep", deep},         {"jumps", jumps},
        {"forks", forks},   {"hangs", hangs}, {"two-ways", two_ways}, {"on-request", on_request},
    };
    (void)argc;
    return play_scene(argv, scenes, COUNT_OF(scenes));
}
