/* Time and calls by stack: a call's backtrace if it has one, else the traced calls around it. */
#pragma once

#include "base/vector.h"
#include "sink/keys.h"

/* Deeper frames count toward the last that fits, and further stacks toward "(other)". */
enum { PROFILE_MAX_DEPTH = 512, PROFILE_MAX_NODES = 200000 };

struct profile_name {
    uint32_t index;
    const char *text; /* printable ASCII */
};

struct profile_node {
    const struct profile_name *name; /* NULL for the root */
    struct profile_node *parent;
    uint32_t index, depth;
    uint64_t calls, self_ns;
};

struct profile {
    VECTOR(struct profile_node *) nodes; /* the root first, and each after its parent */
    VECTOR(struct profile_name *) names;
    uint64_t time_ns; /* of all nodes */
    uint64_t wall_ns, duration_ns;
};

/* Time; but calls if nothing took any, as with USDT probes. */
static inline uint64_t profile_weight(const struct profile *profile,
                                      const struct profile_node *node)
{
    return profile->time_ns ? node->self_ns : node->calls;
}

typedef void profile_writer(const struct profile *profile, const struct display *display);

profile_writer folded_write, flamegraph_write, pprof_write;

/* Each of `keys` adds a frame inside the call's. */
struct sink *profile_sink_new(const struct display *display, key_list *keys, profile_writer *write);
