/* The registers of an inferior call: a function that a stopped thread runs for the tracer. Each
 * architecture's folder implements this, with saved_state.c. */
#pragma once

#include "sysdeps/registers.h"

/* The floating-point and vector registers, and whatever else a call may change. */
struct saved_state;

/* The NT_* that holds them all, on a processor that has it. */
extern const long inferior_widest_register_set;

/* The caller frees it. */
struct saved_state *inferior_save_state(pid_t tid);
void inferior_restore_state(pid_t tid, struct saved_state *state);

/* `stack` is the top of zeroed memory. The function returns to address 0, and no system call is
 * restarted. */
void inferior_prepare_call(struct registers *registers, address_t function, address_t stack,
                           uint64_t first, uint64_t second);
