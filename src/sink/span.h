/* A stage that makes one call of the time from the entry of a function or probe to the return of
 * another on the same thread. */
#pragma once

#include "decode/sink.h"

/* The names may be globs, and must outlive the stage. Takes `next`. */
struct sink *span_stage_new(struct catalog *catalog, const char *start, const char *end,
                            struct sink *next);
