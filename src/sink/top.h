/* The table of -c, redrawn on the terminal that the output goes to. */
#pragma once

#include "sink/tally.h"

/* The sink reads its keys from `keyboard`, a terminal that does not block, and closes it. The
 * terminal is left alone until the first flush. */
struct sink *top_sink_new(const struct display *display, struct summary_options *options,
                          int keyboard);
