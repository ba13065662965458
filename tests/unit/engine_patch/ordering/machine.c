/* For an architecture that has this in its trampolines, which the test does not link. */
#include <stdint.h>
#include <unistd.h>

int64_t machine_syscall(int64_t number, uint64_t a, uint64_t b, uint64_t c, uint64_t d);

int64_t machine_syscall(int64_t number, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    return syscall(number, a, b, c, d);
}
