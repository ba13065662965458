/* How threads, processes and address spaces come and go. */
#pragma once

#include "engine/breakpoint/engine.h"

/* A process with an empty space. */
struct process *process_new(struct engine *engine, pid_t pid, pid_t live_thread);

struct task *task_add(struct engine *engine, struct process *process, pid_t tid, pid_t forked_from);
void task_remove(struct engine *engine, struct task *task);

void tasks_handle_clone(struct engine *engine, struct task *task);
void tasks_handle_exec(struct engine *engine, struct task *task);
void tasks_handle_exit(struct engine *engine, struct task *task, const struct stop *stop);

/* Keeps the stop of a child until its parent tells of it. */
void tasks_hold_unclaimed(struct engine *engine, const struct stop *stop);

/* Frees the children whose parents were killed before they could tell. */
void tasks_release_orphans(struct engine *engine, bool all);

/* Takes out of a forked child's memory all that we have put in its parent's. Does not allocate
 * unless it fails. */
void tasks_scrub_child(struct engine *engine, struct trap_space *parent, pid_t child);
