/* What the agent needs of x86-64. trampolines.S defines what is not here. */
#pragma once

#include "agent/trampolines.h"
#include "frame.h"

enum { MACHINE_ARGUMENT_WORDS = 6 };

/* What a trampoline has on the stack. It ends at `registers.stack`, the stack pointer after the
 * return. */
struct agent_frame {
    struct capture_registers registers;
    uint64_t r10, r11, flags;
    address_t frame_pointer; /* at entry */
    address_t target;        /* what a stub calls */
    address_t destination;   /* where the thunk goes on */
    uint64_t rax;
    address_t link; /* to the thunk or the stub */
    address_t return_address;
};

ASSERT_OFFSET(struct agent_frame, r10, FRAME_R10);
ASSERT_OFFSET(struct agent_frame, r11, FRAME_R11);
ASSERT_OFFSET(struct agent_frame, flags, FRAME_FLAGS);
ASSERT_OFFSET(struct agent_frame, frame_pointer, FRAME_POINTER);
ASSERT_OFFSET(struct agent_frame, target, FRAME_TARGET);
ASSERT_OFFSET(struct agent_frame, destination, FRAME_DESTINATION);
ASSERT_OFFSET(struct agent_frame, rax, FRAME_RAX);
ASSERT_OFFSET(struct agent_frame, link, FRAME_LINK);
ASSERT_OFFSET(struct agent_frame, return_address, FRAME_RETURN_ADDRESS);
ASSERT_SIZE(struct agent_frame, FRAME_SIZE);

enum { MACHINE_STACK_POINTER = 4, MACHINE_FRAME_POINTER = 5 };

/* The same at a USDT probe. */
struct agent_probe_frame {
    uint64_t registers[16]; /* as instructions number them */
    uint64_t hands_over, flags;
    address_t link;
};

ASSERT_OFFSET(struct agent_probe_frame, hands_over, PROBE_HANDS_OVER);
ASSERT_OFFSET(struct agent_probe_frame, flags, PROBE_FLAGS);
ASSERT_OFFSET(struct agent_probe_frame, link, PROBE_LINK);

/* At an entry: has `stub` call `target`. */
static inline void machine_call_through(struct agent_frame *frame, address_t stub, address_t target)
{
    frame->destination = stub;
    frame->target = target;
}

/* 0 if the thread has none. */
static inline address_t machine_thread_pointer(void)
{
    address_t pointer = 0;
    __asm__ volatile("1: mov %%fs:0, %0\n2:\n" MACHINE_MAY_FAULT : "+r"(pointer));
    return pointer;
}

/* Survives a fault, and then gives false. */
static inline bool machine_try_load(address_t from, uint64_t *word)
{
    uint32_t failed = 1;
    uint64_t loaded;
    __asm__ volatile("1: mov (%2), %1\n\txor %0, %0\n2:\n" MACHINE_MAY_FAULT
                     : "+r"(failed), "=r"(loaded)
                     : "r"(from)
                     : "cc");
    *word = loaded;
    return !failed;
}

/* The same, but gives 0. */
static inline uint64_t machine_load_or_zero(address_t from)
{
    uint64_t word = 0;
    __asm__ volatile("1: mov %1, %0\n2:\n" MACHINE_MAY_FAULT
                     : "+r"(word)
                     : "m"(*(const uint64_t *)from));
    return word;
}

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
