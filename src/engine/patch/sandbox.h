/* Whether a process's seccomp filters leave room for the agent. */
#pragma once

#include "engine/patch/state.h"

enum sandbox_verdict {
    SANDBOX_ALLOWS,
    SANDBOX_CONFINES, /* the agent may be loaded, but must make no system call */
    SANDBOX_FORBIDS,
    SANDBOX_UNREADABLE,
};

/* For a stopped thread that is to load the agent. */
enum sandbox_verdict sandbox_judge(const struct task *task);
