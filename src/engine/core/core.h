/* Runs a trace: joins the process loop to the engines.
 *
 * One thread makes all the calls from core_start() on, with SIGCHLD blocked. It must end after
 * core_release(), unless it goes on to core_keep(): see process/detach.h. */
#pragma once

#include "probe/config.h"
#include "record/record.h"
#include "sysdeps/launch.h"

#include <signal.h>

struct core;

/* Does the command get a seccomp filter? It must then have a tracer for the rest of its life. */
bool core_uses_seccomp(const struct trace_config *config);

/* The engines add themselves. */
struct core *core_new(const struct trace_config *config, struct record_consumer *consumer,
                      struct reporter *reporter);
void core_free(struct core *core);

/* Attaches to the processes, and starts the command if `launch` is not NULL. */
struct error *core_start(struct core *core, struct launch *launch);

/* Traces until all tracees have ended, or it is time to leave. `leave` is set by a signal handler,
 * which also raises SIGCHLD. An error is what has ended the trace early. */
struct error *core_run(struct core *core, const volatile sig_atomic_t *leave);

/* Puts back the tracees' code and lets them go. After a crash this may be called from any point of
 * the other functions; it then allocates nothing and makes no records. */
void core_release(struct core *core, bool crashed);

/* Do tracees with our seccomp filter remain? */
bool core_must_keep(const struct core *core);

/* Resumes them from every stop, until they have ended. */
void core_keep(void);

/* The command's wait status; false if there is no command, or it has not ended. */
bool core_command_status(const struct core *core, int *status);

/* Names the filters that have selected nothing, and whatever else explains a thin trace. */
void core_report_gaps(struct core *core);
