/* The process that the user sees. It only passes on signals and waits, so that whatever happens
 * to it, even SIGKILL, the tracer proper lives to detach. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <sys/types.h>

/* The signals that ask for a detach. */
void supervisor_signals(sigset_t *signals);

/* Those signals must be blocked. Returns the tracer's wait status, or the one that it
 * has written to `verdict` because it must stay behind. */
int supervisor_run(pid_t tracer, int verdict, struct reporter *reporter);

/* For both processes, as each traced address space takes descriptors. */
void supervisor_raise_file_limit(void);
