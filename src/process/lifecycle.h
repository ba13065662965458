/* How threads, processes and address spaces come and go. */
#pragma once

#include "process/loop.h"

/* A process in `shared`, or else in a new space, whose memory is opened through `live_thread`. */
struct process *process_new(struct loop *loop, pid_t pid, pid_t live_thread, struct space *shared,
                            enum space_origin origin);

struct task *task_add(struct process *process, pid_t tid, pid_t forked_from, enum task_state state);
void task_remove(struct task *task, const struct stop *exit);

/* For a thread at STOP_CLONE. A hold does this ahead of the loop, which then does it `in_turn`. */
void lifecycle_announce_child(struct task *task, bool in_turn);

/* Returns false if the task has been detached and removed. */
bool lifecycle_exec(struct task *task, const struct stop *stop);

void lifecycle_exit(struct task *task, const struct stop *stop);

/* For a stop of a thread that has no task. Returns a new one if the stop is to be handled now, and
 * else keeps the stop until the thread's parent announces it. */
struct task *lifecycle_meet_stranger(struct loop *loop, const struct stop *stop);

/* Frees the children whose parents were killed before they could announce them: those that have
 * waited long, or `all`. */
void lifecycle_release_orphans(struct loop *loop, bool all);

/* Has the observer scrub a forked child that is not followed. */
void lifecycle_scrub_child(struct loop *loop, struct space *parent, pid_t child);
