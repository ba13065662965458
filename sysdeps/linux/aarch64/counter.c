#include "sysdeps/counter.h"

const char counter_clocksource[] = "arch_sys_counter";
const char counter_vdso_fallback[] = "__kernel_clock_gettime";

uint64_t counter_read(void)
{
    uint64_t count;
    __asm__ volatile("isb\n\tmrs %0, cntvct_el0\n\tisb" : "=r"(count) : : "memory");
    return count;
}
