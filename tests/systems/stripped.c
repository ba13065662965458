/* Only its debug file names `twice`. It needs no recent glibc, as it has no start-up files. */
#include <unistd.h>

static int twice(int number)
{
    return 2 * number;
}

void _start(void)
{
    _exit(twice(21) != 42);
}
