/* Starts a command in two steps, so that it can be seized before it runs. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <signal.h>
#include <sys/types.h>

struct launch_request {
    char **command;
    const char *user;            /* or NULL */
    const string_list *syscalls; /* for a seccomp filter, or NULL */
    const sigset_t *mask;        /* the command's signal mask */
};

struct launch {
    pid_t pid;
    int gate, complaints;
};

/* Forks a child that waits. It inherits all that the caller has at this moment. */
struct error *launch_prepare(const struct launch_request *request, struct launch *launch);

/* Lets the child execute the command. */
void launch_release(struct launch *launch);

/* Ends a child that has not been released. */
void launch_cancel(struct launch *launch);

/* Once the child has executed the command or ended: why it could not, or NULL. */
struct error *launch_outcome(struct launch *launch);
