/* Reads text files as editors on any system save them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum { TEXT_MAX_SIZE = 64 << 20 };

/* Fills the empty `text` with UTF-8 whose lines end in LF. `path` may be a pipe. */
struct error *text_read(const char *path, struct buffer *text);

/* The same for bytes that are in `text` already. */
struct error *text_normalize(struct buffer *text);
