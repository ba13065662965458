/* The agent counts each thread's calls of each probe, in every mode. This reads the counters, and
 * makes the agent time only a sample of a probe's calls. */
#pragma once

#include "engine/patch/state.h"

/* The index of the probe's counter, which it gets at its first use. */
uint32_t counters_index(struct fast *fast, const struct probe *probe);

/* From now on, in every thread of every process, all calls of the probe are counted, but only one
 * in `period` is traced: at random, and at most AGENT_MAX_PERIOD. With 1 all are, and with
 * AGENT_NEVER none. Only sums make up for the rest. No thread needs to be stopped. */
void counters_set_period(struct fast *fast, uint32_t probe_id, unsigned period);

/* Gives the thread's calls so far of one probe after another, and then false. `*cursor` starts as
 * 0. Calls on breakpoints are not among them. The thread may be running. */
bool counters_next(const struct task *task, size_t *cursor, struct probe_calls *calls);

/* For new counters. */
void counters_apply_periods(const struct fast *fast, struct thread_memory *memory);

/* Passes on the sums of a thread that has ended. */
void counters_send_totals(struct fast_space *space, const struct thread_memory *memory);
