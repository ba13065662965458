#include "engine/patch/shared.h"

#include "process/borrow.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CHUNK_SIZE = 384 << 10, RESERVE_SIZE = 4 << 20, BLOCK_ALIGNMENT = 128 };

/* MFD_NOEXEC_SEAL, from Linux 6.3. Such a file cannot be given to execve, so vm.memfd_noexec always
 * allows it, but it can still be mapped as code. */
enum { MEMFD_NOT_EXECUTABLE = 0x8 };

struct chunk {
    uint8_t *local;
    address_t remote;
    size_t size, used;
};

struct shared_memory {
    int fd;
    size_t page, size;
    VECTOR(struct chunk) chunks;
    struct shared_block *blocks;
    struct map free_blocks; /* a list for each size */

    /* Two pages, of which the tracee shares the first. The mutex straddles them: the tracee sees
     * its futex word, but cannot touch the pointers of the robust list. */
    uint8_t *life;
    pthread_mutex_t *mutex;
};

enum { SHARED_MUTEX_BYTES = 8 };

int shared_open_memfd(struct task *task, address_t name, int64_t *remote)
{
    uint64_t arguments[SYSCALL_ARGUMENTS] = {name, MFD_CLOEXEC | MFD_ALLOW_SEALING};
    *remote =
        borrow_syscall(task, "memfd_create",
                       (uint64_t[SYSCALL_ARGUMENTS]){name, arguments[1] | MEMFD_NOT_EXECUTABLE});
    if (*remote == -EINVAL)
        *remote = borrow_syscall(task, "memfd_create", arguments);
    if (*remote < 0)
        return -1;
    char path[32];
    snprintf(path, sizeof path, "fd/%d", (int)*remote);
    return proc_open(task->tid, path, O_RDWR);
}

static bool hold_life(struct shared_memory *memory)
{
    memory->life =
        mmap(NULL, 2 * memory->page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory->life == MAP_FAILED || mmap(memory->life, memory->page, PROT_READ | PROT_WRITE,
                                           MAP_SHARED | MAP_FIXED, memory->fd, 0) == MAP_FAILED)
        return false;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_t *mutex = (void *)(memory->life + memory->page - SHARED_MUTEX_BYTES);
    if (pthread_mutex_init(mutex, &attributes) == 0 && pthread_mutex_trylock(mutex) == 0)
        memory->mutex = mutex;
    return memory->mutex;
}

static bool add_chunk(struct shared_memory *memory, int64_t remote, size_t size, size_t skipped)
{
    void *local = remote < 0 ? MAP_FAILED
                             : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd,
                                    (off_t)(memory->size - skipped));
    if (local == MAP_FAILED)
        return false;
    VECTOR_PUSH(&memory->chunks, (struct chunk){local, (address_t)remote, size, memory->page});
    memory->size += size - skipped;
    return true;
}

struct shared_memory *shared_memory_new(struct task *task, address_t name)
{
    struct shared_memory *memory = NEW(struct shared_memory);
    int64_t theirs, address = -1;
    memory->page = (size_t)getpagesize();
    memory->life = MAP_FAILED;
    memory->fd = shared_open_memfd(task, name, &theirs);
    if (memory->fd >= 0 && ftruncate(memory->fd, CHUNK_SIZE) == 0 &&
        fcntl(memory->fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0 && hold_life(memory))
        address =
            borrow_syscall(task, "mmap",
                           (uint64_t[SYSCALL_ARGUMENTS]){0, CHUNK_SIZE, PROT_READ | PROT_WRITE,
                                                         MAP_SHARED, (uint64_t)theirs});
    if (theirs >= 0)
        borrow_syscall(task, "close", (uint64_t[SYSCALL_ARGUMENTS]){(uint64_t)theirs});
    if (!add_chunk(memory, address, CHUNK_SIZE, 0)) {
        shared_memory_free(memory, false);
        return NULL;
    }
    borrow_syscall(task, "madvise",
                   (uint64_t[SYSCALL_ARGUMENTS]){(uint64_t)address, CHUNK_SIZE, MADV_DONTFORK});
    return memory;
}

void shared_memory_free(struct shared_memory *memory, bool unused)
{
    if (memory->mutex) { /* the tracee may have written over the owner's id */
        *(volatile pid_t *)memory->mutex = gettid();
        if (pthread_mutex_unlock(memory->mutex) != 0)
            memory->life = MAP_FAILED; /* still on the robust list, so it must stay mapped */
    }
    if (memory->life != MAP_FAILED)
        munmap(memory->life, 2 * memory->page);
    if (unused)
        fallocate(memory->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)memory->size);
    VECTOR_EACH (chunk, &memory->chunks)
        munmap(chunk->local, chunk->size);
    VECTOR_FREE(&memory->chunks);
    map_free(&memory->free_blocks);
    for (struct shared_block *block = memory->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    if (memory->fd >= 0)
        close(memory->fd);
    free(memory);
}

void shared_memory_unmap_old(struct task *task)
{
    struct mappings mappings;
    proc_read_mappings(task->tid, &mappings);
    VECTOR_EACH (mapping, &mappings.all)
        if (!strcmp(mapping->path, "/memfd:" SHARED_MEMORY_NAME))
            borrow_syscall(
                task, "munmap",
                (uint64_t[SYSCALL_ARGUMENTS]){mapping->start, mapping->end - mapping->start});
    mappings_free(&mappings);
}

address_t shared_memory_tracer_word(const struct shared_memory *memory)
{
    return memory->chunks.items[0].remote + memory->page - SHARED_MUTEX_BYTES;
}

address_t shared_memory_first_thread(const struct shared_memory *memory)
{
    return memory->chunks.items[0].remote;
}

void shared_memory_set_first_thread(struct shared_memory *memory, address_t thread)
{
    __atomic_store_n((address_t *)memory->chunks.items[0].local, thread, __ATOMIC_RELEASE);
}

/* mremap with no old size maps the same file again from a page that is mapped, so the tracee needs
 * no descriptor. It doubles, since among many busy threads each such call takes long. */
static bool grow(struct shared_memory *memory, struct task *task, size_t wanted)
{
    const struct chunk *last = &memory->chunks.items[memory->chunks.count - 1];
    size_t size = MAX(align_up(wanted, memory->page), memory->size) + memory->page;
    if (ftruncate(memory->fd, (off_t)(memory->size + size - memory->page)) != 0)
        return false;
    const uint64_t arguments[SYSCALL_ARGUMENTS] = {last->remote + last->size - memory->page, 0,
                                                   size, MREMAP_MAYMOVE};
    return add_chunk(memory, borrow_syscall(task, "mremap", arguments), size, memory->page);
}

/* NULL if no chunk has so much room left. */
static struct chunk *find_room(const struct shared_memory *memory, size_t size)
{
    VECTOR_EACH (chunk, &memory->chunks)
        if (chunk->size - chunk->used >= size)
            return chunk;
    return NULL;
}

void shared_memory_reserve(struct task *task)
{
    struct shared_memory *memory = task_fast_space(task)->shared;
    if (memory && !find_room(memory, RESERVE_SIZE / 2))
        grow(memory, task, RESERVE_SIZE);
}

struct shared_block *shared_block_take_used(struct task *task, size_t size)
{
    struct shared_memory *memory = task_fast_space(task)->shared;
    size = align_up(size, BLOCK_ALIGNMENT);
    struct shared_block *block = map_remove(&memory->free_blocks, size);
    if (block && block->next_free)
        map_put(&memory->free_blocks, size, block->next_free);
    if (block)
        return block;
    if (!find_room(memory, size) && !grow(memory, task, size))
        return NULL;
    struct chunk *chunk = find_room(memory, size);
    block = NEW(struct shared_block);
    *block = (struct shared_block){.local = chunk->local + chunk->used,
                                   .remote = chunk->remote + chunk->used,
                                   .size = size,
                                   .next = memory->blocks};
    chunk->used += size;
    return memory->blocks = block;
}

struct shared_block *shared_block_take(struct task *task, size_t size)
{
    struct shared_block *block = shared_block_take_used(task, size);
    if (block && block->was_used)
        memset(block->local, 0, block->size);
    return block;
}

void shared_block_return(struct shared_memory *memory, struct shared_block *block)
{
    block->was_used = true;
    block->next_free = map_put(&memory->free_blocks, block->size, block);
}
