/* A master, two workers, and a helper of one of them. Each calls getenv with its name, again and
 * again. For each line of input the master starts one more, which has a thread that soon ends. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

const char *volatile found;

static void *visit(void *name)
{
    prctl(PR_SET_NAME, name);
    found = getenv(name);
    return NULL;
}

static void work(char *name)
{
    dprintf(STDOUT_FILENO, "%s %d\n", name, getpid());
    for (;; usleep(10000))
        visit(name);
}

int main(void)
{
    if (!fork())
        work("first");
    if (!fork())
        work(fork() ? "second" : "helper");
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        if (fork())
            continue;
        pthread_t thread;
        pthread_create(&thread, NULL, visit, "brief");
        pthread_join(thread, NULL);
        work("late");
    }
}
