/* The processor's cycle counter, which the agent uses as its clock. Each architecture's folder
 * implements this. */
#pragma once

#include "base/common.h"

uint64_t counter_read(void);

/* The kernel's name for it as a clock source. */
extern const char counter_clocksource[];

/* The vDSO's clock_gettime, for when the kernel does not trust the counter. */
extern const char counter_vdso_fallback[];
