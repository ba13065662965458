/* Buffered writing to a file descriptor. Writers append to `buffer`, and call output_commit()
 * after each item. */
#pragma once

#include "base/buffer.h"

#include <signal.h>

enum { OUTPUT_CHUNK = 64 * 1024 };

struct output {
    struct buffer buffer;
    int fd;
    int failure; /* errno of the first failed write; from then on all is discarded */

    /* While this points to a set flag, nothing is written and the buffer grows: a reader that
     * has stalled must not delay a detach. May be NULL. */
    const volatile sig_atomic_t *hold;
};

void output_flush(struct output *output);

static inline void output_commit(struct output *output)
{
    if (UNLIKELY(output->buffer.size >= OUTPUT_CHUNK))
        output_flush(output);
}
