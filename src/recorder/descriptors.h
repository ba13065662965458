/* Names the descriptors of another process. */
#pragma once

#include "base/buffer.h"
#include "capture/names.h"
#include "sysdeps/descriptors.h"

struct remote_descriptors {
    struct descriptor_calls calls;
    pid_t tid, pid;
};

/* For -y. A socket is asked through a copy of it, which is quick enough for every call. */
struct remote_descriptors remote_descriptors_of(pid_t tid, pid_t pid);

/* For one look at a process: adds the same name as text, or "?". A socket is sought in `tables`. */
void descriptor_describe(pid_t tid, int fd, struct socket_tables *tables, struct buffer *out);
