/* Keeps other traffic out of a trace that is being saved with --sql. The calls that read and write
 * it lose their values, so a file holds no more secrets than the statements and their results. */
#pragma once

#include "record/record.h"

struct sql_gate;

/* `next` must outlive the gate, which is satisfied by `max_calls` statements unless that is 0. */
struct sql_gate *sql_gate_new(struct record_consumer *next, uint64_t max_calls);
struct record_consumer *sql_gate_consumer(struct sql_gate *gate);
void sql_gate_free(struct sql_gate *gate);
