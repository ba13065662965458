/* The table of -c. */
#pragma once

#include "sink/tally.h"

struct summary_sink {
    struct sink sink;
    struct tally tally;
    struct summary_options *options;
    const struct display *display;
    struct event deaths[8]; /* the first processes that a signal killed */
    size_t death_count;
    size_t open_count; /* of SQL statements that ran long and did not end */
    uint64_t longest_open_ns;
    struct buffer longest_open;
};

/* `options` must outlive the sink. */
struct sink *summary_sink_new(const struct display *display, struct summary_options *options);

/* For a sink that begins with a summary's, in a block from malloc. */
void summary_sink_init(struct summary_sink *summary, const struct display *display,
                       struct summary_options *options);
