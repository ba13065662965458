/* What the agent needs of AArch64. trampolines.S defines what is not here. */
#pragma once

#include "agent/trampolines.h"
#include "frame.h"

enum { MACHINE_ARGUMENT_WORDS = 8 };

/* What a trampoline saves on the stack. `registers.stack` is the stack pointer after the return. */
struct agent_frame {
    struct capture_registers registers;
    uint64_t temporaries[8]; /* x9 to x15, and x18 */
    uint64_t flags;
    address_t destination;                   /* where the trampoline goes on */
    address_t target;                        /* what a stub calls */
    address_t frame_pointer, return_address; /* at entry */
};

ASSERT_OFFSET(struct agent_frame, temporaries, FRAME_TEMPORARIES);
ASSERT_OFFSET(struct agent_frame, destination, FRAME_DESTINATION);
ASSERT_OFFSET(struct agent_frame, frame_pointer, FRAME_RECORD);
ASSERT_OFFSET(struct agent_frame, return_address, FRAME_RECORD + 8);
ASSERT_OFFSET(struct agent_frame, flags, FRAME_FLAGS);
ASSERT_OFFSET(struct agent_frame, target, FRAME_TARGET);
ASSERT_SIZE(struct agent_frame, FRAME_SIZE);

enum { MACHINE_FRAME_POINTER = 29, MACHINE_STACK_POINTER = 31 };

/* The same at a USDT probe. */
struct agent_probe_frame {
    uint64_t registers[32]; /* as instructions number them */
    uint64_t hands_over, flags;
    address_t link;
    uint64_t padding;
};

ASSERT_OFFSET(struct agent_probe_frame, hands_over, PROBE_HANDS_OVER);
ASSERT_OFFSET(struct agent_probe_frame, flags, PROBE_FLAGS);
ASSERT_OFFSET(struct agent_probe_frame, link, PROBE_LINK);
ASSERT_SIZE(struct agent_probe_frame, PROBE_SIZE);

/* At an entry: has `stub` call `target`. The link register points into a stub at all times. */
static inline void machine_call_through(struct agent_frame *frame, address_t stub, address_t target)
{
    frame->destination = frame->return_address = stub;
    frame->target = target;
}

static inline address_t machine_thread_pointer(void)
{
    address_t pointer;
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

/* Survives a fault, and then gives false. */
static inline bool machine_try_load(address_t from, uint64_t *word)
{
    uint64_t failed = 1, loaded;
    __asm__ volatile("1: ldr %1, [%2]\n\tmov %0, #0\n2:\n" MACHINE_MAY_FAULT
                     : "+r"(failed), "=r"(loaded)
                     : "r"(from));
    *word = loaded;
    return !failed;
}

/* The same, but gives 0. */
static inline uint64_t machine_load_or_zero(address_t from)
{
    uint64_t word = 0;
    __asm__ volatile("1: ldr %0, [%1]\n2:\n" MACHINE_MAY_FAULT : "+&r"(word) : "r"(from));
    return word;
}

/* Keeps the vector registers, which the kernel does not do for scalable ones. */
MACHINE_HIDDEN int64_t machine_syscall(int64_t number, uint64_t a, uint64_t b, uint64_t c,
                                       uint64_t d);

/* At a return, and at an entry whose destination is machine_return. */
static inline void machine_set_result(struct agent_frame *frame, uint64_t result)
{
    frame->registers.words[0] = result;
}

/* A saved return address, without any signature. */
static inline address_t machine_code_address(uint64_t saved)
{
    __asm__("mov x30, %0\n\thint #7 /* xpaclri */\n\tmov %0, x30" : "+r"(saved) : : "x30");
    return saved;
}

static inline uint64_t machine_counter(void)
{
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
}

/* Keeps machine_counter() from running ahead of the instructions before it. */
static inline void machine_counter_fence(void)
{
    __asm__ volatile("dsb ishld\n\tisb" ::: "memory");
}

static inline void machine_relax(void)
{
    __asm__ volatile("yield" ::: "memory");
}
