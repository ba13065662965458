/* The library of asker.c. */
#include "oracle.h"

#include <errno.h>
#include <unistd.h>

int ask(const char *text, int ms)
{
    if (ms)
        usleep(ms * 1000);
    return text ? ms : -1;
}

int ask_twice(const char *text, int ms)
{
    return ask(text, ms) + ask(text, ms);
}

int look_up(const char *name)
{
    errno = ENOENT;
    return *name == '!' ? -1 : 0;
}

int send_query(const char *text)
{
    return !text;
}

int read_answer(int ms)
{
    usleep(ms * 1000);
    return ms;
}

/* A name that is no more to be trusted than a string. */
static void rude(void) __asm__("\"rude</text>&;\033[31m\377\"");

static void rude(void)
{
    usleep(5000);
}

void be_rude(void)
{
    rude();
}
