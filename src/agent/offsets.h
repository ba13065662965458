/* What the trampolines know of C's types. offsets.c and each machine.h assert that it is true. */
#pragma once

/* struct capture_registers, which a struct agent_frame starts with */
#define FRAME_STACK 96
#define FRAME_VECTORS 104
#define FRAME_EXTENDED 232

#define THREAD_BUSY 0
#define THREAD_OWES_STOP 1
#define THREAD_COUNTER_COUNT 4
#define THREAD_COUNTERS 8
#define THREAD_FIRST_OPEN_CALL 24
#define THREAD_OPEN_CALL_MASK 32

#define COUNTER_CALLS 0
#define COUNTER_SKIPPED 8
#define COUNTER_TIME 16
#define COUNTER_COUNTDOWN 24
#define COUNTER_PERIOD 30
#define COUNTER_SHIFT 6

#define OPEN_CALL_KEY 0
#define OPEN_CALL_TIME 8
#define OPEN_CALL_STUB 16
#define OPEN_CALL_WEIGHT 20
#define OPEN_CALL_TIME_BEFORE 24
#define OPEN_CALL_KEY_SHIFT 3

#define SITE_COUNTER 48
#define SITE_BLIND_COUNTER 52

#define STATE_ACTIVE 0
#define STATE_EPOCH 12
#define STATE_SAMPLES 20
#define STATE_OPEN_CALL_SIZE 40
#define STATE_SUMS 2 /* a value of `active` */

#define TABLES_STUB_TABLES 8
#define TABLES_BINDINGS 136

#define STUB_TABLE_BIAS 0
#define STUB_TABLE_INDEX 8
#define STUB_TABLE_INDEX_MASK 16
#define STUB_TABLE_SHIFT 5

#define BINDING_THREAD 8
#define BINDING_SHIFT 4
#define BINDING_COUNT 4096

#define STUB_TARGET 0
#define STUB_ORIGIN 8
#define STUB_RETURN_TO 16
#define STUB_EPOCH 24
#define STUB_DEPTH_AND_USE 30
#define STUB_COUNT 49152
#define STUB_SHIFT 4
#define STUB_SIZE (1 << STUB_SHIFT) /* of its code; a struct agent_stub has twice as much */

#define HASH_FACTOR 0x61c88647
#define HASH_SHIFT 32

#define ASSERT_OFFSET(type, member, offset)                                                        \
    _Static_assert(offsetof(type, member) == (offset), "the trampolines know " #member)
#define ASSERT_SIZE(type, size)                                                                    \
    _Static_assert(sizeof(type) == (size), "the trampolines know the size of " #type)
