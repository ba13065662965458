/* Instruction punning. No analysis finds every jump into the bytes that a patch replaces, so the
 * patch's own jump is aimed such that an invalid opcode stands where each replaced instruction
 * began. A thread that arrives there gets SIGILL. Each architecture's folder implements this. */
#pragma once

#include "sysdeps/patch.h"

struct pun {
    address_t patch;
    unsigned starts; /* bit N: an instruction began N bytes into the patch; 0 if any aim will do */
};

/* For the code that patch_measure() has accepted. */
struct pun pun_for(const struct code *replaced);

/* The lowest address from `lowest` on that the jump may lead to; 0 if there is none in reach.
 * `starts` is not 0. */
address_t pun_next_destination(const struct pun *pun, address_t lowest);
