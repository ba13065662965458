/* The state of the breakpoint engine, for its own files. */
#pragma once

#include "engine/breakpoint/frames.h"
#include "engine/core/state.h"

struct breakpoint_space {
    struct space *space;
    struct frames frames;
    const struct edit *hit;   /* whose trap is being dealt with, or NULL */
    bool sees_nonlocal_exits; /* longjmp and catch have traps */
    uint64_t exits_since_ns;
    unsigned exit_count; /* since then, of those that only patched calls needed a trap for */
};

static inline struct breakpoint_space *task_breakpoint_space(const struct task *task)
{
    return traced_space(task_space(task))->breakpoint;
}
