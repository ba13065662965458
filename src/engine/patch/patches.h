/* Replaces traps with jumps to thunks, and takes a jump back. */
#pragma once

#include "engine/patch/state.h"

/* Brings a space whose agent is ready up to date, through the stopped `task`. For the traps on
 * offer it queues a job, which holds the other threads if they may be in that code, and moves them
 * out. */
void patches_catch_up(struct task *task);

/* How long a hold may keep the others waiting for one thread that does not stop. */
uint64_t patches_hold_patience_ns(const struct fast_space *space);

/* After a hold that began at `held_ns` and has led to nothing: leaves the threads alone for a
 * while. Each of its stops would be a chance to try again, and no thread would ever get to run. */
void patches_rest(struct fast_space *space, uint64_t held_ns, bool held_all);

/* If `pc` is an instruction that a jump has moved, queues a job that puts a trap in that jump's
 * place, and returns the instruction's own address; else 0. */
address_t patches_withdraw(struct task *task, address_t pc);

/* If `pc` is where a jump has replaced an instruction, and the program has jumped there, queues the
 * same, and returns the instruction's place in the thunk; else 0. */
address_t patches_redirect(struct task *task, address_t pc);

/* If a thread at `pc` is about to ask the tracer for help, and may as well start again at its
 * jump, returns the address of that; else 0. */
address_t patches_rewind(const struct fast_space *space, address_t pc);

/* Gives the sites of a probe that is left out back to traps, which can be lifted. */
void patches_withdraw_probe(struct fast_space *space, uint32_t probe_id);
