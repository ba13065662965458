/* The shared memory of one thread: its ring, its counters and its open calls. Each starts small,
 * and grows when the agent asks. */
#pragma once

#include "engine/patch/state.h"

/* The tracee can write anything to `shared`, so we go by our own sizes. */
struct thread_memory {
    struct agent_thread *shared;
    address_t remote; /* of that */
    struct ring *ring;
    uint32_t counter_count;
    unsigned open_call_bits;
    struct shared_block *ring_block, *counters, *open_calls, *durations, *known_stacks;
    struct shared_block *app_frames;
    struct thread_memory *older, *next_spare;
};

/* For a stopped thread. NULL if the memory cannot be had. */
struct thread_memory *thread_memory_take(struct task *task);

/* Passes on all that is left in the task's memory, which then waits for another thread. */
void thread_memory_return(struct task *task);

/* Call when the space's shared memory goes. */
void thread_memory_free_all(struct fast_space *space);

/* At the agent's stop: answers the request of a busy thread. */
void thread_memory_serve(struct task *task);

/* At the agent's stop: gives a thread that has filled its ring a large one. */
void thread_memory_relieve(struct task *task);

/* The table as the agent's functions want it, but at our own address. */
address_t thread_memory_open_calls(const struct thread_memory *memory);

/* Takes a delay out of the times that the agent will add up for the thread's open calls. */
void thread_memory_excuse(struct task *task, uint64_t delay_ns);

/* A forked child returns from the calls that its parent's thread is inside. The first makes a copy
 * of those, and the second hands that to the child's thread, and frees it. */
void thread_memory_copy_open_calls(const struct task *parent, struct buffer *calls);
void thread_memory_inherit(struct task *child, struct buffer *calls);
