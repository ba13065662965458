/* asker SCENE: calls whose arguments, callers and least durations are known. */
#include "oracle.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void quick_path(void)
{
    for (int i = 0; i < 5; i++)
        ask("quick", 0);
}

static void slow_path(void)
{
    ask("slow", 200);
}

static void mixed(void)
{
    quick_path();
    slow_path();
    ask_twice("medium", 10);
    look_up("there");
    look_up("!missing");
    send_query("SELECT 1");
    read_answer(20);
}

static void *in_thread(void *text)
{
    ask(text, 1);
    return NULL;
}

static void rude(void)
{
    pthread_t thread;
    ask("\"quoted\" \\ </script><b>&", 0);
    ask("\033[2J\n\xc2\x9b \xc3\xa6\xf0\x9f\x98\x80", 0);
    ask("bad \xff\xc0\xaf", 0);
    ask("0123456789012345678901234567890123456789", 0);
    ask(NULL, 0);
    be_rude();
    if (pthread_create(&thread, NULL, in_thread, "thread") == 0)
        pthread_join(thread, NULL);
    raise(SIGWINCH);
}

/* Says how many rounds it has made, to show that it lives. */
static void endless(void)
{
    for (long round = 1;; round++) {
        ask("tick", 1);
        look_up("a");
        look_up("b");
        printf("round %ld\n", round);
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "mixed";
    if (!strcmp(scene, "mixed"))
        mixed();
    if (!strcmp(scene, "rude"))
        rude();
    if (!strcmp(scene, "endless"))
        endless();
    if (!strcmp(scene, "many"))
        for (int i = 0; i < 2000; i++)
            ask(i % 2 ? "odd" : "even", 0);
    return 0;
}
