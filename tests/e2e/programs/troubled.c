/* Has the trouble that the first byte of its input names. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static void *volatile last;

static void *refresh(void *unused)
{
    pthread_mutex_lock(&cache_lock); /* contention */
    pthread_mutex_unlock(&cache_lock);
    return unused;
}

static void contend(void)
{
    pthread_t thread;
    pthread_mutex_lock(&cache_lock);
    pthread_create(&thread, NULL, refresh, NULL);
    while (*(volatile int *)&cache_lock != 2) /* glibc's mark of a waiter */
        usleep(1000);
    usleep(50000);
    pthread_mutex_unlock(&cache_lock);
    pthread_join(thread, NULL);
}

static void hang(void)
{
    pthread_mutex_lock(&cache_lock);
    puts("stuck");
    pthread_mutex_lock(&cache_lock); /* hang */
}

static void leak(void)
{
    for (int i = 0; i < 20; i++) {
        last = malloc(100000);               /* leak */
        if (open("/dev/null", O_RDONLY) < 0) /* descriptor */
            abort();
    }
}

int main(void)
{
    setbuf(stdout, NULL);
    puts("ready");
    int trouble = getchar();
    (trouble == 'c' ? contend : trouble == 'h' ? hang : leak)();
}
