/* A set-user-ID, set-group-ID or capable program gets no rights if an unprivileged tracer is
 * attached when it is executed. */
#pragma once

#include "engine/core/state.h"

bool setid_tracer_is_privileged(void);

/* A child of vfork that is not followed is traced until its exec, as it shares our traps. */
static inline bool setid_needs_watching(const struct task *task)
{
    return task->vforked_from && task->process->state == PROCESS_SILENT &&
           !task_core(task)->is_privileged;
}

/* At a system call stop of such a child. If it is about to execute such a program, queues a job
 * that detaches it. */
void setid_watch_syscall(struct task *task, const struct syscall_stop *stop);

/* After an exec that was traced: says so if the program lacks its rights. */
void setid_explain_loss(const struct task *task);
