/* Signal stops: our breakpoints, and the program's own signals. */
#pragma once

#include "engine/breakpoint/engine.h"

/* Resumes the thread. */
void signals_handle(struct engine *engine, struct task *task, int signal);

/* Records a signal and delivers it. The task's registers have been read. */
void signals_deliver(struct engine *engine, struct task *task, int signal);
