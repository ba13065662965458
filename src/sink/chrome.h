/* A timeline in Chrome's Trace Event Format, which Perfetto reads. */
#pragma once

#include "sink/display.h"

struct sink *chrome_sink_new(const struct display *display);
