/* What the agent needs of AArch64. trampolines.S defines what is not here. */
#pragma once

#include "agent/trampolines.h"
#include "frame.h"

enum { MACHINE_ARGUMENT_WORDS = 8 };

/* What a trampoline saves on the stack. `registers.stack` is the stack pointer after the return. */
struct agent_frame {
    struct capture_registers registers;
    uint64_t temporaries[8];                 /* x9 to x15, and x18 */
    address_t destination;                   /* where the trampoline goes on */
    address_t frame_pointer, return_address; /* at entry */
};

ASSERT_OFFSET(struct agent_frame, temporaries, FRAME_TEMPORARIES);
ASSERT_OFFSET(struct agent_frame, destination, FRAME_DESTINATION);
ASSERT_OFFSET(struct agent_frame, frame_pointer, FRAME_RECORD);
ASSERT_OFFSET(struct agent_frame, return_address, FRAME_RECORD + 8);
_Static_assert(sizeof(struct agent_frame) == FRAME_SIZE, "the trampolines make room for it");

/* Keeps them too, which the kernel does not do for scalable vectors. */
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
