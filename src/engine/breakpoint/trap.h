/* The breakpoint engine.
 *
 * One thread makes all the calls from trap_start() on, with SIGCHLD blocked. It must end after
 * trap_release(), unless it goes on to trap_keep(): threads that sleep in a system call are not
 * woken to be detached, and the kernel lets them go when their tracer ends. */
#pragma once

#include "probe/config.h"
#include "record/record.h"
#include "sysdeps/launch.h"

#include <signal.h>

struct engine;

/* Does the command get a seccomp filter? It must then have a tracer for the rest of its life. */
bool trap_uses_seccomp(const struct trace_config *config);

/* `leave` is set by a signal handler, which also raises SIGCHLD, to end trap_run(). */
struct engine *trap_new(const struct trace_config *config, struct record_consumer *consumer,
                        struct reporter *reporter, const volatile sig_atomic_t *leave);
void trap_free(struct engine *engine);

/* Attaches to the processes, and starts the command if `launch` is not NULL. */
struct error *trap_start(struct engine *engine, struct launch *launch);

/* Traces until all tracees have ended, or it is time to leave. An error is the command's failure
 * to start, or a hook's to load. */
struct error *trap_run(struct engine *engine);

/* Puts back the tracees' code and lets them go. After a crash this may be called from any point of
 * the other functions; it then allocates nothing and makes no records. */
void trap_release(struct engine *engine, bool crashed);

/* Do tracees with our seccomp filter remain? */
bool trap_must_keep(const struct engine *engine);

/* Resumes them from every stop, until they have ended. */
void trap_keep(void);

/* The command's wait status; false if there is no command, or it has not ended. */
bool trap_command_status(const struct engine *engine, int *status);

/* Names the filters that have selected nothing, and whatever else explains a thin trace. */
void trap_report_gaps(struct engine *engine);
