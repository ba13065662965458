#include "agent/agent.h"

ASSERT_OFFSET(struct agent_frame, registers.words, 0);
ASSERT_OFFSET(struct agent_frame, registers.stack, FRAME_STACK);
ASSERT_OFFSET(struct agent_frame, registers.vectors, FRAME_VECTORS);
ASSERT_OFFSET(struct agent_frame, registers.extended, FRAME_EXTENDED);

ASSERT_OFFSET(struct agent_thread, busy, THREAD_BUSY);
ASSERT_OFFSET(struct agent_thread, owes_stop, THREAD_OWES_STOP);

ASSERT_OFFSET(struct agent_site, enter, 0);

ASSERT_OFFSET(struct agent_tables, stubs, 0);
ASSERT_OFFSET(struct agent_stub, target, STUB_TARGET);
ASSERT_OFFSET(struct agent_stub, origin, STUB_ORIGIN);
ASSERT_OFFSET(struct agent_stub, return_to, STUB_RETURN_TO);

_Static_assert(AGENT_STUBS == STUB_COUNT && AGENT_STUB_SIZE == STUB_SIZE &&
                   sizeof(struct agent_stub) == STUB_SIZE,
               "a stub's code and its state have the same index and size");
