/* Two versions of mark() and an alias, all at one address, and an older one elsewhere. */
#include "marks.h"

long current(long x)
{
    return MARK_RESULT(x);
}

long retired(long x)
{
    return -x;
}

long mark_alias(long x) __attribute__((alias("current")));

__asm__(".symver retired, mark@V1; .symver current, mark@V2; .symver current, mark@@V3");

long mark_around(long x, void (*body)(long), long again)
{
    body(x);
    return MARK_RESULT(again);
}
