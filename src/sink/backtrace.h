/* The lines of -w. */
#pragma once

#include "sink/display.h"

void backtrace_write(struct buffer *out, const struct call *call, const struct display *display);
