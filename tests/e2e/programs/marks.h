/* Functions to trace, and the ledger in which a program declares its calls of them.
 *
 * Each function returns MARK_RESULT(x), and a program gives it no x twice, so that
 * support/ledger.py can account for every line of a trace. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __cplusplus
extern "C" {
#endif
long mark(long x);
long mark_tail(long x); /* jumps to mark */

/* Runs body(x). `again` is x, and is shown on the line of the return. */
long mark_around(long x, void (*body)(long), long again);
#ifdef __cplusplus
}
#endif

#define MARK_RESULT(x) (5 * (long)(x) + 2)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Not buffered: a fork must not repeat it, nor a crash lose it. */
#define SAY(...) dprintf(STDOUT_FILENO, __VA_ARGS__)
#define CHECK(condition) check(!!(condition), #condition, __LINE__)

static inline void check(int holds, const char *condition, int line)
{
    if (!holds) {
        SAY("FAILED at line %d: %s (errno %d)\n", line, condition, errno);
        _exit(99);
    }
}

/* One call for each x from `first` up to `end`. The fate is "returned", "abandoned",
 * "entered" (its result may be out of sight) or "either" (so may the call). */
static inline void declare(const char *fate, const char *function, long first, long end)
{
    SAY("ledger %s %s %ld %ld\n", fate, function, first, end);
}

static inline void call_mark(long x)
{
    CHECK(mark(x) == MARK_RESULT(x));
}

static inline void call_around(long x, void (*body)(long))
{
    CHECK(mark_around(x, body, x) == MARK_RESULT(x));
}

static inline void call_marks(long first, long count)
{
    for (long x = first; x < first + count; x++)
        call_mark(x);
    declare("returned", "mark", first, first + count);
}

static inline pthread_t start_thread(void *(*work)(void *), long argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 * 1024);
    CHECK(pthread_create(&thread, &attributes, work, (void *)argument) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

static inline void *join_thread(pthread_t thread)
{
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static inline void await_success(pid_t child)
{
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, __WALL) == child);
    if (status != 0)
        SAY("wait status %#x\n", status);
    CHECK(status == 0);
}

struct scene {
    const char *name;
    void (*play)(char **arguments);
};

/* The main function of a program whose first argument names a scene. */
static inline int play_scene(char **argv, const struct scene *scenes, size_t count)
{
    for (size_t i = 0; argv[1] && i < count; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play(argv + 2);
            SAY("done\n");
            return 0;
        }
    }
    SAY("no such scene\n");
    return 2;
}

#define NO_ARGUMENTS char **arguments __attribute__((unused))
