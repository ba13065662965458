/* What a call of dlopen may change in the C library's state for its thread, and how to undo that.
 */
#pragma once

#include "engine/patch/state.h"

enum { MAX_LOADER_LOCKS = 8 };

struct libc_state {
    address_t errno_address, dlerror_address; /* or 0 */
    int errno_value;
    address_t dlerror_value;

    /* The loader's locks that the thread has held before. */
    address_t held[MAX_LOADER_LOCKS];
    size_t held_count;
};

/* The task's registers have been read. */
void libc_state_save(struct libc_state *state, struct task *task, const struct module *library);

/* With `has_crashed`, the call was abandoned, perhaps with locks held. */
void libc_state_restore(const struct libc_state *state, struct task *task, bool has_crashed);
