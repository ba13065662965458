/* The lines of -w. */
#pragma once

#include "decode/call.h"

void backtrace_write(struct buffer *out, const struct stack_frame *frames, size_t count);
