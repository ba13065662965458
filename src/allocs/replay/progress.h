/* A line on stderr, if that is a terminal, while work takes long. */
#pragma once

#include "base/common.h"

struct progress {
    uint64_t file_bytes; /* 0 if not known */
    uint64_t next_ns;    /* UINT64_MAX without a terminal */
    unsigned pass, passes;
    bool is_shown;
};

/* For reading the file `fd` that many times. */
struct progress progress_start(int fd, unsigned passes);
void progress_show(struct progress *progress, const char *task, uint64_t bytes_read);
void progress_clear(struct progress *progress);
