#include "sysdeps/remote_memory.h"

#include "sysdeps/proc.h"
#include "sysdeps/ptrace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { CACHED_BLOCKS = 8 };

struct memory_cache {
    struct {
        const struct remote_memory *owner;
        address_t address;
    } tags[CACHED_BLOCKS];
    size_t loaded; /* since it was cleared */
    uint8_t blocks[CACHED_BLOCKS][MEMORY_BLOCK];
};

struct memory_cache *memory_cache_new(void)
{
    return NEW(struct memory_cache);
}

void memory_cache_clear(struct memory_cache *cache)
{
    cache->loaded = 0;
}

size_t remote_memory_peek(struct remote_memory *memory, address_t from, void *to, size_t size)
{
    ssize_t count = pread(memory->fd, to, size, (off_t)from);
    return count > 0 ? (size_t)count : 0;
}

bool remote_memory_write(struct remote_memory *memory, address_t to, const void *from, size_t size)
{
    memory_cache_clear(memory->cache);
    ssize_t count = pwrite(memory->fd, from, size, (off_t)to);
    uint8_t byte;
    if (count >= 0 || errno != EIO || !memory->stop_any_thread ||
        !remote_memory_peek(memory, to, &byte, 1))
        return count == (ssize_t)size;
    pid_t tid = memory->stop_any_thread(memory);
    return tid && ptrace_write(tid, to, from, size);
}

/* Reading an address that is not mapped is an error only in a memory that is still there. */
bool remote_memory_is_gone(struct remote_memory *memory)
{
    uint8_t byte;
    return pread(memory->fd, &byte, 1, 0) == 0;
}

/* process_vm_readv() would wait for a page that the program fills by userfaultfd, while the thread
 * that fills it waits for us. /proc/PID/mem fails there instead, but ignores page protections. */
static bool fetch(struct remote_memory *memory, address_t address, uint8_t *block)
{
    if (address != align_down(memory->stack, MEMORY_BLOCK) && memory->fd >= 0 &&
        pread(memory->fd, block, 1, (off_t)address) < 0)
        return false;
    struct iovec local = {block, MEMORY_BLOCK}, remote = {(void *)address, MEMORY_BLOCK};
    if (process_vm_readv(memory->tid, &local, 1, &remote, 1, 0) == MEMORY_BLOCK)
        return true;
    /* The thread is gone, the process is no longer dumpable, or a sandbox forbids the call. */
    return errno != EFAULT &&
           remote_memory_peek(memory, address, block, MEMORY_BLOCK) == MEMORY_BLOCK;
}

static const uint8_t *block_at(struct remote_memory *memory, address_t address)
{
    struct memory_cache *cache = memory->cache;
    for (size_t i = 0; i < MIN(cache->loaded, CACHED_BLOCKS); i++)
        if (cache->tags[i].address == address && cache->tags[i].owner == memory)
            return cache->blocks[i];
    size_t at = cache->loaded % CACHED_BLOCKS;
    if (!fetch(memory, address, cache->blocks[at]))
        return NULL;
    cache->tags[at].owner = memory;
    cache->tags[at].address = address;
    cache->loaded++;
    return cache->blocks[at];
}

static size_t read_cached(struct memory_reader *reader, address_t from, void *to, size_t size)
{
    struct remote_memory *memory = CONTAINER_OF(reader, struct remote_memory, reader);
    size_t done = 0;
    while (done < size) {
        size_t offset = (from + done) % MEMORY_BLOCK;
        size_t count = MIN(size - done, MEMORY_BLOCK - offset);
        const uint8_t *block = block_at(memory, from + done - offset);
        if (!block)
            break;
        memcpy((uint8_t *)to + done, block + offset, count);
        done += count;
    }
    return done;
}

struct error *remote_memory_open(struct remote_memory *memory, pid_t tid,
                                 struct memory_cache *cache)
{
    *memory = (struct remote_memory){
        .reader = {read_cached}, .cache = cache, .tid = tid, .fd = proc_open(tid, "mem", O_RDWR)};
    memory_cache_clear(cache);
    if (memory->fd < 0)
        return error_from_errno(errno, "cannot open the memory of process %d", tid);
    return NULL;
}

void remote_memory_close(struct remote_memory *memory)
{
    if (memory->fd >= 0)
        close(memory->fd);
    memory->fd = -1;
}
