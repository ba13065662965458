#include "agent/agent.h"

ASSERT_OFFSET(struct agent_frame, registers.words, 0);
ASSERT_OFFSET(struct agent_frame, registers.stack, FRAME_STACK);
ASSERT_OFFSET(struct agent_frame, registers.vectors, FRAME_VECTORS);
ASSERT_OFFSET(struct agent_frame, registers.extended, FRAME_EXTENDED);

ASSERT_OFFSET(struct agent_thread, busy, THREAD_BUSY);
ASSERT_OFFSET(struct agent_thread, owes_stop, THREAD_OWES_STOP);
ASSERT_OFFSET(struct agent_thread, counter_count, THREAD_COUNTER_COUNT);
ASSERT_OFFSET(struct agent_thread, counters, THREAD_COUNTERS);

ASSERT_OFFSET(struct agent_counter, skipped, COUNTER_SKIPPED);
ASSERT_OFFSET(struct agent_counter, countdown, COUNTER_COUNTDOWN);
ASSERT_SIZE(struct agent_counter, 1 << COUNTER_SHIFT);

ASSERT_OFFSET(struct agent_site, enter, 0);
ASSERT_OFFSET(struct agent_site, go, SITE_GO);
ASSERT_OFFSET(struct agent_site, blind_counter, SITE_BLIND_COUNTER);

ASSERT_OFFSET(struct agent_state, samples, STATE_SAMPLES);

ASSERT_OFFSET(struct agent_tables, stubs.newest, 0);
ASSERT_OFFSET(struct agent_tables, stubs.tables[0].bias, TABLES_STUB_TABLES);
ASSERT_OFFSET(struct agent_tables, bindings, TABLES_BINDINGS);
ASSERT_SIZE(struct agent_stub_table, 1 << STUB_TABLE_SHIFT);

ASSERT_OFFSET(struct agent_binding, thread_pointer, 0);
ASSERT_OFFSET(struct agent_binding, thread, BINDING_THREAD);
ASSERT_SIZE(struct agent_binding, 1 << BINDING_SHIFT);

ASSERT_OFFSET(struct agent_stub, origin, STUB_ORIGIN);
ASSERT_SIZE(struct agent_stub, (size_t)2 * STUB_SIZE);
