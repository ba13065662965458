/* Shows where threads are, without a probe: all of them for --now, and those that stay in the
 * system call in which the attach has found them for --slower-than. */
#pragma once

#include "sysdeps/sleeper.h"

struct core;
struct task;

/* What each task keeps. */
struct vigil {
    enum { VIGIL_NONE, VIGIL_WATCHING, VIGIL_DISTURBED } state;
    struct sleeper sleeper;
    uint64_t since_ns;
};

/* Before anything wakes a thread that has been seized. */
void sightings_task_seized(struct task *task);

void sightings_task_paused(struct task *task);

/* These turn the loop. */
void sightings_show_all(struct core *core);
void sightings_show_stuck(struct core *core);
