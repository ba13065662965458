/* A sink that passes things on to another, which it owns. */
#pragma once

#include "decode/sink.h"

struct stage {
    struct sink sink;
    struct sink *next;
};

/* Makes a stage, at the start of a block from malloc, pass on everything. */
void stage_init(struct stage *stage, struct sink *next);

/* What `sink.free` is at first. */
void stage_free(struct sink *sink);
