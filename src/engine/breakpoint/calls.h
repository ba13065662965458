/* Records the calls and returns that a thread at a trap makes. Its registers have been read, and
 * its program counter put back to the trap. */
#pragma once

#include "engine/breakpoint/state.h"

/* Has calls_enter() put the thread after the call, for --inject? */
static inline bool calls_has_skipped(const struct task *task, const struct edit *edit)
{
    return UNLIKELY(task_core(task)->config->injections.count) &&
           registers_pc(&task->registers) != edit->address;
}

void calls_enter(struct task *task, struct edit *edit);

/* The thread has come to `address`, by a return or otherwise. */
void calls_return(struct task *task, address_t address, bool in_go);

/* Follows to its return a call that has been recorded elsewhere. */
void calls_adopt(struct task *task, const struct call_frame *call, const struct probe_site *site);
