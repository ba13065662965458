/* A set-user-ID, set-group-ID or capable program gets no rights if an unprivileged tracer is
 * attached when it is executed. */
#pragma once

#include "engine/breakpoint/engine.h"

bool rights_of_tracer_suffice(void);

/* A child of vfork that is not followed is traced until its exec, as it shares our breakpoints. */
static inline bool rights_need_watching(const struct engine *engine, const struct task *task)
{
    return task->process->silent && task->vforked_from && !engine->privileged;
}

/* At a system call stop of such a child. If it is about to execute such a program, detaches and
 * removes it, and returns true. */
bool rights_free_child(struct engine *engine, struct task *task);

/* After an exec that was traced: says so if the program lacks its rights. */
void rights_explain_loss(struct engine *engine, const struct task *task);
