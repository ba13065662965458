/* The undo journal: where our traps are and what they have replaced, in memory that the supervisor
 * shares, so that it can take them out if the tracer is killed. Each space's /proc/PID/mem goes to
 * the supervisor over a socket, since it may not be allowed to open that itself.
 *
 * There is one journal to a process. Without journal_open(), the other functions do nothing. */
#pragma once

#include "sysdeps/abi.h"

enum { JOURNAL_MAX_TRAPS = 1 << 21 };

/* Before the supervisor forks the tracer; then each says which of the two it is. */
void journal_open(void);
void journal_take_side(bool is_tracer);

/* For the tracer. Spaces and traps are known by numbers that are not 0. */

uint32_t journal_add_space(int memory_fd, const struct abi *abi);
void journal_remove_space(uint32_t space);

/* Before a trap is written. `*trap` is 0 the first time. */
void journal_note_trap(uint32_t *trap, uint32_t space, address_t address, const uint8_t *original);
void journal_remove_trap(uint32_t trap);

/* The tracees have been let go in good order. */
void journal_close(void);

/* For the supervisor, which calls journal_receive() when this descriptor is readable; or -1. */

int journal_socket(void);
void journal_receive(void);

struct repair {
    size_t restored, failed; /* traps */
};

/* After the tracer's end. */
struct repair journal_repair(void);
