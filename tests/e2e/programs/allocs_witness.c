/* An allocator that wraps glibc's, with a header on each block, and says what it was asked. */
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void __libc_free(void *block);

struct header {
    uint64_t size, thread;
};

static atomic_long threads, blocks, foreign_frees, untouched;
static __thread __attribute__((tls_model("initial-exec"))) long thread;

void *malloc(size_t size)
{
#ifdef CRASHES
    if (size == 30000)
        __builtin_abort();
#endif
    struct header *header = size < SIZE_MAX / 2 ? __libc_malloc(sizeof *header + size) : NULL;
    if (!header)
        return NULL;
    thread = thread ? thread : ++threads;
    *header = (struct header){size, thread};
    blocks += size == 30000;
    return memset(header + 1, 0, size);
}

void free(void *block)
{
    if (!block)
        return;
    struct header *header = (struct header *)block - 1;
    if (header->size == 30000) {
        foreign_frees += header->thread != (uint64_t)thread;
        untouched += !((char *)block)[4096] || !((char *)block)[29999];
    }
    __libc_free(header);
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size + !size);
}

void *realloc(void *block, size_t size)
{
    void *moved = malloc(size);
    if (block && moved) {
        size_t former = ((struct header *)block - 1)->size;
        memcpy(moved, block, former < size ? former : size);
        free(block);
    }
    return moved;
}

__attribute__((destructor)) static void testify(void)
{
    dprintf(STDERR_FILENO, "witness %ld %ld %ld\n", (long)blocks, (long)foreign_frees,
            (long)untouched);
}
