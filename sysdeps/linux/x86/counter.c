#include "sysdeps/counter.h"

const char counter_clocksource[] = "tsc";
const char counter_vdso_fallback[] = "__vdso_clock_gettime";

uint64_t counter_read(void)
{
    __builtin_ia32_lfence();
    uint64_t count = __builtin_ia32_rdtsc();
    __builtin_ia32_lfence();
    return count;
}
