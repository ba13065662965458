/* The jumps among the edits. A jump is longer than one store, so no thread may be running in its
 * bytes when it is written. */
#pragma once

#include "code/edits.h"

/* Writes `wanted`, but for its sites: it takes over those of the edit's trap, which is lifted
 * unless it has roles. A jump that is there already is wrapped. Returns false, with nothing
 * changed, if the code cannot be written. */
bool jumps_install(struct edits *edits, struct edit *edit, const struct jump *wanted);

/* Puts the original code back, and gives the sites to a trap. */
void jumps_withdraw(struct edits *edits, struct edit *edit);

/* Puts the original code back for all. Does not allocate. Returns false if a write has failed. */
bool jumps_undo(struct edits *edits);

/* Something else is there if the library has just been unloaded. */
bool jump_is_in_place(const struct jump *jump, address_t address, struct memory_reader *memory);

/* The edit whose jump has `address` among its bytes after the first, or NULL. */
struct edit *jumps_around(const struct edits *edits, address_t address);

/* The edit whose jump has, or once had, an invalid opcode at `pc`; or NULL. */
struct edit *jumps_pun_at(const struct edits *edits, address_t pc);

/* For a thread with SIGILL at `pc`: may it have met a jump that has since been taken out? Then it
 * is to run the instruction again. Should that be illegal itself, the next answer is no. */
bool jumps_excuse_sigill(struct edits *edits, pid_t tid, address_t pc);

/* Reads the memory as if it had neither jumps nor traps. */
bool edits_read_original(struct edits *edits, address_t from, uint8_t *bytes, size_t size);
