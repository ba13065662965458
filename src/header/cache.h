/* Keeps the preprocessor's output in $XDG_CACHE_HOME/ltrace. A cache that cannot be used is passed
 * over without a word. */
#pragma once

#include "base/buffer.h"

/* False unless the output for `request` is there, and newer than each file that it names. */
bool cache_read(const char *request, struct buffer *text);
void cache_write(const char *request, const struct buffer *text);
