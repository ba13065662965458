/* Scratch memory at the addresses that a punned jump (sysdeps/pun.h) can lead to. Those are few and
 * scattered, so an area is filled wherever there is room, not from the start. */
#pragma once

#include "code/scratch.h"
#include "sysdeps/pun.h"

/* Takes `size` lasting bytes for a thunk, through the stopped `task`; 0 if there is no room. */
address_t punning_take(struct scratch *scratch, struct task *task, const struct pun *pun,
                       size_t size);
