/* The records of the signals that the program gets. */
#pragma once

#include "engine/core/state.h"

/* The task is about to get `signal`. One that will kill it has its cause and its stack. */
void crash_record_signal(struct task *task, int signal);
