/* The memory of another process. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <sys/types.h>

/* No page is smaller, so a block is either readable or not. */
enum { MEMORY_BLOCK = 4096 };

struct memory_cache;

struct remote_memory {
    struct memory_reader reader; /* through the cache */
    struct memory_cache *cache;
    pid_t tid;       /* a thread that is alive in it */
    address_t stack; /* the stack pointer of a thread that is stopped now, or 0 */
    int fd;          /* stays with this memory, whatever its threads go on to execute */

    /* Where the kernel lets only ptrace write code (proc_mem.force_override), that needs a stopped
     * thread. Returns one, or 0. May be NULL. */
    pid_t (*stop_any_thread)(struct remote_memory *self);
};

/* A cache may serve many memories, and must be cleared whenever a tracee may have run. */
struct memory_cache *memory_cache_new(void);
void memory_cache_clear(struct memory_cache *cache);

struct error *remote_memory_open(struct remote_memory *memory, pid_t tid,
                                 struct memory_cache *cache);
void remote_memory_close(struct remote_memory *memory);

/* These pass by the cache and by page protections, and need no thread to be stopped. */
size_t remote_memory_peek(struct remote_memory *memory, address_t from, void *to, size_t size);
__attribute__((warn_unused_result)) bool
remote_memory_write(struct remote_memory *memory, address_t to, const void *from, size_t size);

/* Have all its processes ended, or executed other programs? */
bool remote_memory_is_gone(struct remote_memory *memory);
