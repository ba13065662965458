/* churn EVENTS THREADS BLOCKS: each thread replaces random ones of its BLOCKS live blocks. With
 * several threads, one block in 16 is exchanged through a common table, and freed by another. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

enum { COMMON = 256, MOST_THREADS = 64 };

static long turns, threads, live;
static void *_Atomic common[COMMON];

static void *churn(void *seed)
{
    char **blocks = calloc(live, sizeof *blocks);
    uint64_t dice = (uintptr_t)seed;
    for (long i = 0; i < turns; i++) {
        dice = dice * 6364136223846793005U + 1442695040888963407U;
        char **block = &blocks[(dice >> 40) * live >> 24];
        if (threads > 1 && i % 16 == 0)
            *block = atomic_exchange(&common[(dice >> 32) % COMMON], *block);
        free(*block);
        *block = malloc(8 + (dice >> 24) % 256);
        **block = 1;
    }
    free(blocks);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    threads = strtol(argv[2], NULL, 10);
    live = strtol(argv[3], NULL, 10);
    if (threads < 1 || threads > MOST_THREADS || live < 1)
        return 2;
    turns = strtol(argv[1], NULL, 10) / 2 / threads;
    pthread_t others[MOST_THREADS] = {0};
    for (long i = 1; i < threads; i++)
        pthread_create(&others[i], NULL, churn, (void *)i);
    churn(NULL);
    for (long i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    return 0;
}
