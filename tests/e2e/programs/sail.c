/* The library of boat.c. */
#include <unistd.h>

long depth(long x);
long hoist(long x);
int sound(long x, long *result);
void drift(unsigned microseconds);

__attribute__((noinline, used)) static long reef(long x)
{
    return x + 1;
}

long depth(long x)
{
    return 3 * x;
}

long hoist(long x)
{
    return 2 * reef(x);
}

int sound(long x, long *result)
{
    *result = depth(x);
    return 1;
}

void drift(unsigned microseconds)
{
    usleep(microseconds);
}
