#include "agent/agent.h"

ASSERT_OFFSET(struct agent_frame, registers.words, 0);
ASSERT_OFFSET(struct agent_frame, registers.stack, FRAME_STACK);
ASSERT_OFFSET(struct agent_frame, registers.vectors, FRAME_VECTORS);
ASSERT_OFFSET(struct agent_frame, registers.extended, FRAME_EXTENDED);

ASSERT_OFFSET(struct agent_thread, busy, THREAD_BUSY);
ASSERT_OFFSET(struct agent_thread, owes_stop, THREAD_OWES_STOP);
ASSERT_OFFSET(struct agent_thread, counter_count, THREAD_COUNTER_COUNT);
ASSERT_OFFSET(struct agent_thread, counters, THREAD_COUNTERS);
ASSERT_OFFSET(struct agent_thread, first_open_call, THREAD_FIRST_OPEN_CALL);
ASSERT_OFFSET(struct agent_thread, open_call_mask, THREAD_OPEN_CALL_MASK);

ASSERT_OFFSET(struct agent_counter, calls, COUNTER_CALLS);
ASSERT_OFFSET(struct agent_counter, skipped, COUNTER_SKIPPED);
ASSERT_OFFSET(struct agent_counter, time, COUNTER_TIME);
ASSERT_OFFSET(struct agent_counter, countdown, COUNTER_COUNTDOWN);
ASSERT_OFFSET(struct agent_counter, period, COUNTER_PERIOD);
ASSERT_SIZE(struct agent_counter, 1 << COUNTER_SHIFT);

ASSERT_OFFSET(struct agent_open_call, key, OPEN_CALL_KEY);
ASSERT_OFFSET(struct agent_open_call, time, OPEN_CALL_TIME);
ASSERT_OFFSET(struct agent_open_call, stub, OPEN_CALL_STUB);
ASSERT_OFFSET(struct agent_open_call, weight, OPEN_CALL_WEIGHT);
ASSERT_OFFSET(struct agent_open_call, time_before, OPEN_CALL_TIME_BEFORE);
ASSERT_OFFSET(struct agent_open_call, is_apart, OPEN_CALL_STUB + 2);

ASSERT_OFFSET(struct agent_site, enter, 0);
ASSERT_OFFSET(struct agent_site, counter, SITE_COUNTER);
ASSERT_OFFSET(struct agent_site, blind_counter, SITE_BLIND_COUNTER);

ASSERT_OFFSET(struct agent_state, active, STATE_ACTIVE);
ASSERT_OFFSET(struct agent_state, epoch, STATE_EPOCH);
ASSERT_OFFSET(struct agent_state, samples, STATE_SAMPLES);
ASSERT_OFFSET(struct agent_state, open_call_size, STATE_OPEN_CALL_SIZE);
_Static_assert(PATH_SUMS == STATE_SUMS, "the trampolines know the path of sums");

ASSERT_OFFSET(struct agent_tables, stubs.newest, 0);
ASSERT_OFFSET(struct agent_tables, stubs.tables[0].bias, TABLES_STUB_TABLES);
ASSERT_OFFSET(struct agent_tables, bindings, TABLES_BINDINGS);

ASSERT_OFFSET(struct agent_stub_table, bias, STUB_TABLE_BIAS);
ASSERT_OFFSET(struct agent_stub_table, index, STUB_TABLE_INDEX);
ASSERT_OFFSET(struct agent_stub_table, index_mask, STUB_TABLE_INDEX_MASK);
ASSERT_SIZE(struct agent_stub_table, 1 << STUB_TABLE_SHIFT);

ASSERT_OFFSET(struct agent_binding, thread_pointer, 0);
ASSERT_OFFSET(struct agent_binding, thread, BINDING_THREAD);
ASSERT_SIZE(struct agent_binding, 1 << BINDING_SHIFT);

ASSERT_OFFSET(struct agent_stub, target, STUB_TARGET);
ASSERT_OFFSET(struct agent_stub, origin, STUB_ORIGIN);
ASSERT_OFFSET(struct agent_stub, return_to, STUB_RETURN_TO);
ASSERT_OFFSET(struct agent_stub, epoch, STUB_EPOCH);
ASSERT_OFFSET(struct agent_stub, depth, STUB_DEPTH_AND_USE);
ASSERT_OFFSET(struct agent_stub, use, STUB_DEPTH_AND_USE + 1);
_Static_assert(STUB_TRACED == 0, "the trampolines know a usual stub");
ASSERT_SIZE(struct agent_stub, (size_t)2 * STUB_SIZE);
