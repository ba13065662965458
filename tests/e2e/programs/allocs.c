/* Allocates in known ways: allocs MODE COUNT. With a COUNT of 0, only the runtime allocates. */
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { QUEUE = 16, PAIRS = 2 };

static void *volatile last;
static volatile size_t too_much = SIZE_MAX / 2;
static long count;

static void *kept(void *block)
{
    return last = block;
}

static void each_function(void)
{
    void *block = NULL;
    for (long i = 0; i < count; i++) {
        free(kept(malloc(100)));
        free(kept(calloc(10, 20)));
        block = kept(realloc(kept(NULL), 300));
        block = kept(realloc(block, 4000));
        free(kept(reallocarray(block, 100, 50)));
        if (posix_memalign(&block, 64, 600) == 0)
            free(kept(block));
        free(kept(aligned_alloc(128, 768)));
        free(kept(valloc(800)));
        free(kept(NULL));
        kept(malloc(too_much));
        kept(malloc(7));
    }
}

__attribute__((noinline)) static void *make_peak(void)
{
    return kept(malloc(1 << 20));
}

__attribute__((noinline)) static void make_leak(void)
{
    kept(malloc(5000));
}

static void sites(void)
{
    void *blocks[3];
    for (size_t i = 0; i < 3; i++)
        blocks[i] = make_peak();
    usleep(20000);
    for (size_t i = 0; i < 3; i++)
        free(blocks[i]);
    for (volatile long i = 0; i < count; i++) /* unrolled, it would be several sites */
        make_leak();
}

struct queue {
    sem_t room, filled;
    void *blocks[QUEUE];
};

static void *produce(void *argument)
{
    struct queue *queue = argument;
    for (long i = 0; i < count; i++) {
        sem_wait(&queue->room);
        queue->blocks[i % QUEUE] = kept(realloc(kept(malloc(2000)), 30000));
        sem_post(&queue->filled);
    }
    return NULL;
}

static void *consume(void *argument)
{
    struct queue *queue = argument;
    for (long i = 0; i < count; i++) {
        sem_wait(&queue->filled);
        free(queue->blocks[i % QUEUE]);
        sem_post(&queue->room);
    }
    return NULL;
}

static void hand_over(void)
{
    struct queue queues[PAIRS];
    pthread_t threads[PAIRS][2];
#ifdef M_ARENA_MAX
    mallopt(M_ARENA_MAX, 1); /* so that addresses pass between the pairs */
#endif
    for (size_t i = 0; i < PAIRS; i++) {
        sem_init(&queues[i].room, 0, QUEUE);
        sem_init(&queues[i].filled, 0, 0);
        pthread_create(&threads[i][0], NULL, produce, &queues[i]);
        pthread_create(&threads[i][1], NULL, consume, &queues[i]);
    }
    for (size_t i = 0; i < PAIRS; i++) {
        pthread_join(threads[i][0], NULL);
        pthread_join(threads[i][1], NULL);
    }
}

static void *take_over(void *block)
{
    free(block);
    return kept(malloc(30000));
}

static void relay(void)
{
    void *block = NULL;
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, take_over, block);
        pthread_join(thread, &block);
    }
}

static void leak(size_t size)
{
    for (long i = 0; i < count; i++)
        kept(malloc(size));
}

static void fork_and_exec(char *program)
{
    void *inherited = kept(malloc(10));
    if (fork() == 0) {
        free(inherited);
        leak(11);
        execl(program, program, "leak", "3", NULL);
        abort();
    }
    wait(NULL);
    leak(13);
    free(inherited);
}

static void on_request(void)
{
    void *early[5];
    char byte;
    for (size_t i = 0; i < 5; i++)
        early[i] = kept(malloc(50));
    if (write(STDOUT_FILENO, "ready\n", 6) != 6 || read(STDIN_FILENO, &byte, 1) != 1)
        abort();
    early[0] = kept(realloc(early[0], 70));
    for (size_t i = 0; i < 5; i++)
        free(early[i]);
    leak(9);
    if (write(STDOUT_FILENO, "done\n", 5) != 5 || read(STDIN_FILENO, &byte, 1) != 0)
        abort();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    count = strtol(argv[2], NULL, 10);
    if (!strcmp(argv[1], "each"))
        each_function();
    else if (!strcmp(argv[1], "sites"))
        sites();
    else if (!strcmp(argv[1], "hand-over"))
        hand_over();
    else if (!strcmp(argv[1], "relay"))
        relay();
    else if (!strcmp(argv[1], "fork"))
        fork_and_exec(argv[0]);
    else if (!strcmp(argv[1], "on-request"))
        on_request();
    else
        leak(17);
    return 0;
}
