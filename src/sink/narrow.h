/* A stage that passes on only some calls: --slower-than, --failed, --match, --before and
 * --max-calls. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "sink/display.h"

#include <regex.h>

#define NARROW_ANY_TIME UINT64_MAX

struct narrow_options {
    uint64_t slower_than_ns; /* or NARROW_ANY_TIME */
    bool failed;
    VECTOR(regex_t *) patterns; /* one of them must match */
    uint32_t before;            /* how many earlier calls go with each that is kept */
    uint64_t max_calls;         /* or 0 */
};

struct error *narrow_add_pattern(struct narrow_options *options, const char *pattern);
void narrow_options_free(struct narrow_options *options);

/* Then a call is held back until it ends. */
static inline bool narrow_judges_calls(const struct narrow_options *options)
{
    return options->slower_than_ns != NARROW_ANY_TIME || options->failed || options->patterns.count;
}

/* Takes `next`, and returns it if there is nothing to do. `options` must outlive the stage. */
struct sink *narrow_stage_new(const struct display *display, const struct narrow_options *options,
                              struct sink *next);
