/* The memory that a tracee shares with us: one memfd, which the tracee maps but does not keep open.
 * Its first page tells the agent whether we are alive; the rest is blocks, and grows on demand. */
#pragma once

#include "engine/patch/state.h"

#define SHARED_MEMORY_NAME OUR_MODULE_PREFIX "rings"

struct shared_block {
    void *local;
    address_t remote;
    size_t size;
    bool was_used;
    struct shared_block *next_free, *next;
};

struct shared_memory;

/* Has `task` make a memfd called by the string at `name`, and opens it here too. Returns our
 * descriptor, or -1; the caller has the task close `*remote`. */
int shared_open_memfd(struct task *task, address_t name, int64_t *remote);

/* NULL if the task cannot be made to. */
struct shared_memory *shared_memory_new(struct task *task, address_t name);

/* Gives the pages back to the system if `unused`. The tracee's mappings stay. */
void shared_memory_free(struct shared_memory *memory, bool unused);

/* Unmaps what an earlier tracer has left. */
void shared_memory_unmap_old(struct task *task);

/* The tracee's address of the word in which the kernel marks our death. */
address_t shared_memory_tracer_word(const struct shared_memory *memory);

/* The same of the word that starts the agent's list of threads. */
address_t shared_memory_first_thread(const struct shared_memory *memory);
void shared_memory_set_first_thread(struct shared_memory *memory, address_t thread);

/* Makes room for many more threads now, since it may not be possible later. */
void shared_memory_reserve(struct task *task);

/* From the memory of the stopped task's space; NULL if that cannot grow. The first is all zeroes.
 */
struct shared_block *shared_block_take(struct task *task, size_t size);
struct shared_block *shared_block_take_used(struct task *task, size_t size);
void shared_block_return(struct shared_memory *memory, struct shared_block *block);
