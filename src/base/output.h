/* Buffered writing to a file descriptor. Writers append to `buffer`, and call output_commit()
 * after each item. */
#pragma once

#include "base/buffer.h"

enum { OUTPUT_CHUNK = 64 * 1024 };

struct output {
    struct buffer buffer;
    int fd;
    int failure; /* errno of the first failed write; from then on all is discarded */

    /* If not NULL, gets the time of each write, atomically, and writes are small enough for that to
     * tell a slow reader from one that has stopped. */
    uint64_t *written_ns;
};

void output_flush(struct output *output);

static inline void output_commit(struct output *output)
{
    if (UNLIKELY(output->buffer.size >= OUTPUT_CHUNK))
        output_flush(output);
}
