/* The marks, with mark() chosen at load time. */
#include "marks.h"

static long chosen(long x)
{
    return MARK_RESULT(x);
}

__attribute__((used)) static long (*choose(void))(long)
{
    return chosen;
}

long mark(long x) __attribute__((ifunc("choose")));

long mark_around(long x, void (*body)(long), long again)
{
    body(x);
    return MARK_RESULT(again);
}
