/* Keeps what tracing costs each thread under --max-overhead. Each thread has an account of what
 * each probe has cost it lately. When that is more than its allowance, the hottest probes give way.
 */
#pragma once

#include "engine/core/state.h"

struct budget *budget_new(struct core *core);
void budget_free(struct budget *budget);

void budget_add_probe(struct budget *budget, struct probe *probe);

/* After a hit. Have all of the trap's probes been left out? It is then lifted when it can be. */
bool budget_withholds_trap(struct task *task, struct edit *edit, uint64_t now);

/* For a hit of a trap that no patch will replace. */
void budget_charge_trap(struct task *task, const struct edit *edit, uint64_t cost_ns, uint64_t now);

/* At the entry of a system call. Returns false if it is left out. */
bool budget_admits_syscall(struct task *task);

/* Reads the agents' counters, and has probes give way or come back. */
void budget_tick(struct budget *budget);

void budget_task_added(struct task *task);

/* Before the engines forget the thread. */
void budget_task_removed(struct task *task);
