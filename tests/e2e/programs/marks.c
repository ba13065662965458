#include "marks.h"

__attribute__((noinline)) long mark(long x)
{
    return MARK_RESULT(x);
}

long mark_tail(long x)
{
    return mark(x);
}

long mark_around(long x, void (*body)(long), long again)
{
    body(x);
    return MARK_RESULT(again);
}
