/* Your code at the entry to and return from functions of a live process.
 *
 *     #include <ltrace-hook.h>
 *
 *     static void enter(struct ltrace_call *call) { ... }
 *
 *     LTRACE_HOOK(enter, NULL);
 *
 *     cc -shared -fPIC -o hook.so hook.c
 *     ltrace --hook=./hook.so -x FUNCTION -p PID
 *
 * A callback runs on the thread that makes the call, with its signals held back. It may call
 * anything that the process has, and those calls are not traced. It must return, and must not take
 * a lock that its caller may hold. errno and the registers are put back afterwards. */
#ifndef LTRACE_HOOK_H
#define LTRACE_HOOK_H

#include <stddef.h>
#include <stdint.h>

#define LTRACE_HOOK_VERSION 1
#define LTRACE_LABEL_SIZE 256

/* For `changes`. */
#define LTRACE_SET_RESULT 1U
#define LTRACE_SET_REAL_RESULT 2U
#define LTRACE_SET_ERRNO 4U
#define LTRACE_SKIP 8U /* at entry: do not run the function. The other changes then apply. */

struct ltrace_call {
    const char *function; /* its symbol */
    const void *caller;   /* the return address */

    /* The integer and pointer arguments that are passed in registers. What `enter` writes here is
     * what the function gets, and what `leave` sees. */
    uint64_t arguments[8];

    /* At entry, to read only: the `double` arguments, and the first one passed on the stack. */
    double real_arguments[8];
    const void *stack_arguments;

    uint64_t result; /* an integer or a pointer */
    double real_result;
    int error; /* errno */
    unsigned changes;

    uint64_t data;                 /* yours, from entry to return; starts as 0 */
    char label[LTRACE_LABEL_SIZE]; /* text for the trace and for --by=label; starts empty */
};

/* Either callback may be NULL. */
struct ltrace_hook {
    uint32_t version;
    void (*enter)(struct ltrace_call *call);
    void (*leave)(struct ltrace_call *call);
};

#ifdef __cplusplus
#define LTRACE_HOOK_LINKAGE extern "C"
#else
#define LTRACE_HOOK_LINKAGE
#endif

#define LTRACE_HOOK(enter, leave)                                                                  \
    LTRACE_HOOK_LINKAGE __attribute__((visibility("default")))                                     \
    const struct ltrace_hook ltrace_hook = {LTRACE_HOOK_VERSION, enter, leave}

/* Makes the call give `result`. At entry, the function is not run. */
static inline void ltrace_return(struct ltrace_call *call, uint64_t result)
{
    call->result = result;
    call->changes |= LTRACE_SET_RESULT | LTRACE_SKIP;
}

/* The same, with errno set. */
static inline void ltrace_fail(struct ltrace_call *call, uint64_t result, int error)
{
    ltrace_return(call, result);
    call->error = error;
    call->changes |= LTRACE_SET_ERRNO;
}

#endif
