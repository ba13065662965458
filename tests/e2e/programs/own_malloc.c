/* A malloc that works only once main has set it up. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Alignas(16) char heap[1 << 22];
static char *volatile next;

__attribute__((noinline)) void *malloc(size_t size)
{
    size_t *block = (size_t *)next;
    *block = size;
    next += (size + 31) & ~(size_t)15;
    return block + 2;
}

void free(void *block)
{
    (void)block;
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size); // NOLINT(*.UnixAPI): this one takes 0
}

void *realloc(void *old, size_t size)
{
    size_t had = old ? ((size_t *)old)[-2] : 0;
    void *block = malloc(size);
    return had ? memcpy(block, old, had < size ? had : size) : block;
}

static void *load(void *unused)
{
    (void)unused;
    return dlopen("libm.so.6", RTLD_NOW);
}

int main(void)
{
    usleep(20000);
    next = heap;
    void *volatile block = malloc(1), *library;
    pthread_t thread;
    pthread_create(&thread, NULL, load, NULL);
    pthread_join(thread, &library);
    free(block);
    puts(library ? "loaded" : "not loaded");
    return 0;
}
