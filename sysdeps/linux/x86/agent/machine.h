/* What the agent needs of x86-64. trampolines.S defines what is not here. */
#pragma once

#include "agent/trampolines.h"
#include "frame.h"

enum { MACHINE_ARGUMENT_WORDS = 6 };

/* What a trampoline saves on the stack. `registers.stack` is the stack pointer after the return. */
struct agent_frame {
    struct capture_registers registers;
    uint64_t rax, r10, r11;
    address_t return_address, frame_pointer; /* at entry */
    address_t destination;                   /* where the thunk goes on */
};

ASSERT_OFFSET(struct agent_frame, rax, FRAME_RAX);
ASSERT_OFFSET(struct agent_frame, r10, FRAME_R10);
ASSERT_OFFSET(struct agent_frame, r11, FRAME_R11);
ASSERT_OFFSET(struct agent_frame, return_address, FRAME_RETURN_ADDRESS);
ASSERT_OFFSET(struct agent_frame, frame_pointer, FRAME_POINTER);
ASSERT_OFFSET(struct agent_frame, destination, FRAME_DESTINATION);
_Static_assert(sizeof(struct agent_frame) == FRAME_SIZE, "the trampolines make room for it");

/* At a return, and at an entry whose destination is machine_return. */
static inline void machine_set_result(struct agent_frame *frame, uint64_t result)
{
    frame->registers.words[0] = frame->rax = result;
}

/* A saved return address, without any signature. */
static inline address_t machine_code_address(uint64_t saved)
{
    return saved;
}

static inline uint64_t machine_counter(void)
{
    return __builtin_ia32_rdtsc();
}

/* Keeps machine_counter() from running ahead of the instructions before it. */
static inline void machine_counter_fence(void)
{
    __asm__ volatile("lfence" ::: "memory");
}

static inline void machine_relax(void)
{
    __asm__ volatile("pause" ::: "memory");
}

static inline int64_t machine_syscall(int64_t number, uint64_t a, uint64_t b, uint64_t c,
                                      uint64_t d)
{
    register uint64_t r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
}
