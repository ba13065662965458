/* To be preloaded: from SIGPWR on, the allocator never returns, as if its lock were lost. */
#include <signal.h>
#include <stddef.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);
/* NOLINTEND(bugprone-reserved-identifier) */

static volatile sig_atomic_t is_jammed;

static void jam(int number)
{
    is_jammed = number;
}

__attribute__((constructor)) static void start(void)
{
    signal(SIGPWR, jam);
}

static void lock(void)
{
    while (is_jammed)
        pause();
}

void *malloc(size_t size)
{
    lock();
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    lock();
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    lock();
    return __libc_realloc(block, size);
}

void free(void *block)
{
    if (block)
        lock();
    __libc_free(block);
}
