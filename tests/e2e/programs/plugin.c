/* A library whose code differs from that of marks.c, and which calls itself when it is loaded
 * and unloaded if PLUGIN_GREETS is set. */
#include "marks.h"

__attribute__((noinline)) long mark_other(long x)
{
    volatile long copy = x;
    return MARK_RESULT(copy);
}

static void greet(long x)
{
    if (getenv("PLUGIN_GREETS")) {
        CHECK(mark_other(x) == MARK_RESULT(x));
        declare("returned", "mark_other", x, x + 1);
    }
}

__attribute__((constructor)) static void loaded(void)
{
    greet(-1);
}

__attribute__((destructor)) static void unloaded(void)
{
    greet(-2);
}
