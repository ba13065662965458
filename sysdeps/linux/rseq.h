/* Restartable sequences: see rseq(2). */
#pragma once

#include "base/memory.h"
#include "sysdeps/registers.h"

/* A thread that stops inside its critical section must go on at that section's abort handler. The
 * kernel sees to that unless the thread first runs elsewhere, so do it now, in `registers`. */
void rseq_abort_section(pid_t tid, struct registers *registers, struct memory_reader *memory);
