/* Replaces breakpoints with jumps to thunks, and puts the code back. */
#pragma once

#include "engine/patch/state.h"

/* Patches what is waiting, through the stopped `task`. Other threads are stopped too if they may be
 * in that code, and moved out of it. */
void patches_apply(struct task *task);

/* Is the site patched already, or inside a patch, where no breakpoint may go? */
bool patches_cover(struct fast_space *space, const struct probe_site *site);

/* If `pc` is an instruction that a patch has moved, puts a breakpoint in that patch's place, and
 * returns the instruction's own address; else 0. */
address_t patches_withdraw(struct task *task, address_t pc);

/* No thread may be running. Does not allocate. */
void patches_restore(struct fast_space *space);

/* The same for a forked copy, whose breakpoints are gone. */
void patches_scrub(const struct fast_space *space, struct remote_memory *copy);

/* If a thread at `pc` is about to ask the tracer for help, and may as well start again at its
 * patch, returns the address of that; else 0. */
address_t patches_rewind(const struct fast_space *space, address_t pc);

/* Puts the original code over the patches in `bytes`, which were read at `from`. */
void patches_hide(const struct fast_space *space, address_t from, uint8_t *bytes, size_t size);

/* If a copy that the program has made of a patch jumps to `pc`, takes all patches out of that copy,
 * and returns the jump's address there; else 0. `original` gets its address in the module. */
address_t patches_mend_copy(struct fast_space *space, address_t pc, address_t *original);

void patches_inherit(struct fast_space *space, const struct fast_space *parent);

/* Forgets those in a module that is gone; with NULL, all of them. */
void patches_forget(struct fast_space *space, const struct module *module);
