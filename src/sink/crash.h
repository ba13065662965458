/* Says why a signal has killed a process. */
#pragma once

#include "sink/display.h"

/* Both add nothing for another event. */

/* The lines under the signal's. */
void crash_write(struct buffer *out, const struct event *event, const struct display *display);

/* Members of its object, but for the stack. */
void crash_write_json(struct buffer *out, const struct event *event);
