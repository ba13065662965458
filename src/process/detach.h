/* Lets the tracees go. The thread that has turned the loop must end afterwards, unless it goes on
 * to detach_keep(): threads that sleep in a system call are not woken to be detached, and the
 * kernel lets them go when their tracer ends. */
#pragma once

#include "process/loop.h"

/* After a crash, at any point of the loop: makes it fit for holds and for detach_all(), which from
 * then on neither allocate nor tell the observer of any end. */
void detach_after_crash(struct loop *loop);

/* The observer has undone its edits, so no thread can hit a trap any more. */
void detach_all(struct loop *loop);

/* Do tracees with our seccomp filter remain? */
bool detach_must_keep(const struct loop *loop);

/* Resumes them from every stop, until they have ended. */
void detach_keep(void);
