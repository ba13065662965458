/* Has a function that only a full symbol table names, and a part that is jumped to. */
#include "marks.h"

static volatile long rare = 7;

__attribute__((cold, noinline)) static void note(long x)
{
    SAY("rare %ld\n", x);
}

__attribute__((noinline, used)) static long mark_local(long x)
{
    if (x == rare) {
        note(x);
        note(x + 1);
    }
    return MARK_RESULT(x);
}

int main(void)
{
    for (long x = 0; x < 10; x++)
        CHECK(mark_local(x) == MARK_RESULT(x));
    declare("returned", "mark_local", 0, 10);
    SAY("done\n");
    return 0;
}
