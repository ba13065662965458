/* What the trampolines know of C's types. offsets.c and each machine.h assert that it is true. */
#pragma once

/* struct capture_registers, which a struct agent_frame starts with */
#define FRAME_STACK 96
#define FRAME_VECTORS 104
#define FRAME_EXTENDED 232

/* struct agent_thread */
#define THREAD_BUSY 0
#define THREAD_OWES_STOP 1

/* struct agent_stub */
#define STUB_TARGET 0
#define STUB_ORIGIN 8
#define STUB_RETURN_TO 16

#define STUB_COUNT 32768
#define STUB_SIZE 32

#define ASSERT_OFFSET(type, member, offset)                                                        \
    _Static_assert(offsetof(type, member) == (offset), "the trampolines know " #member)
