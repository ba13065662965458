/* ltrace's lines. */
#pragma once

#include "sink/display.h"

struct sink *text_sink_new(const struct display *display);
