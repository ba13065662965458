/* Takes hold of running processes and of the command. These turn the loop. */
#pragma once

#include "process/loop.h"

/* Seizes the process of thread `tid`, and those that share its memory. Once this returns, every
 * thread that can run the program's code is traced. */
struct error *attach_process(struct loop *loop, pid_t tid);

/* Seizes the command, and lets it execute. */
struct error *attach_command(struct loop *loop, struct launch *launch);
