/* What --now prints: a paragraph of text, or a JSON object, for each thread. */
#pragma once

#include "sink/display.h"

struct sink *snapshot_sink_new(const struct display *display, bool json);
