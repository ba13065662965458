/* Once a thread is traced, it waits for us at each signal, fork and trap. So the slow part of an
 * attach comes first, while the process is only read: its files are opened, its sites found, and
 * their prototypes looked up. */
#pragma once

#include "engine/core/state.h"

/* Whatever goes wrong here is left for the attach to tell of. */
void rehearsal_run(struct core *core, pid_t pid);

/* Adds what select_definitions() and select_imports() would for all modules, if a process with the
 * same files has been rehearsed. */
bool rehearsal_recall(const struct core *core, struct selector *selector);

void rehearsals_free(struct core *core);
