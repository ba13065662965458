/* clocks CALLS: reads the processor's counter twice for each call, which no tracer can do without.
 */
#include <stdlib.h>
#include <x86intrin.h>

int main(int argc, char **argv)
{
    unsigned long long sum = 0;
    for (long calls = argc == 2 ? strtol(argv[1], NULL, 10) : 0; calls > 0; calls--) {
        unsigned long long start = __rdtsc();
        sum += __rdtsc() - start;
    }
    return sum == 0;
}
