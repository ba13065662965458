/* caller CALLS THREADS: each thread calls query() that many times. */
#include <pthread.h>
#include <stdlib.h>

enum { MOST_THREADS = 1024 };

int query(void *connection, const char *text, unsigned long length);

static void *ask(void *calls)
{
    for (long left = *(long *)calls; left > 0; left--)
        query(calls, "SELECT 1", 8);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t others[MOST_THREADS];
    if (argc != 3)
        return 2;
    long calls = atol(argv[1]), started = 0;
    while (started < atol(argv[2]) - 1)
        if (started == MOST_THREADS || pthread_create(&others[started++], NULL, ask, &calls) != 0)
            return 1;
    ask(&calls);
    while (started > 0)
        pthread_join(others[--started], NULL);
    return 0;
}
