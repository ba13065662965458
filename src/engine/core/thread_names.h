/* Records the names of threads. Nothing tells of a change, and most threads are named soon after
 * their birth, so a name is read ever more rarely, and last when its thread ends. */
#pragma once

#include "sysdeps/sleeper.h"

struct core;
struct task;

/* What each task keeps. */
struct thread_name {
    char text[THREAD_NAME_SIZE];
    bool is_new;  /* not recorded yet */
    unsigned age; /* in ticks */
};

/* For a new thread, or one that has executed a program. */
void thread_names_begin(struct task *task);

/* Before the task is removed. */
void thread_names_end(struct task *task);

/* At each tick, and for all threads when the trace ends. */
void thread_names_update(struct core *core, bool is_last);
