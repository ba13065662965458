/* What another process's file descriptors lead to. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "sysdeps/proc.h"

/* Spares reading a network namespace's tables for each socket. All zeroes is empty. */
struct socket_names {
    struct map by_inode;
    struct map tables_read;
};

void socket_names_free(struct socket_names *names);

/* Adds a path, or "pipe:[81]", "tcp to 10.0.0.2:5432", "unix at /run/app.sock" and so on. */
void descriptor_describe(pid_t tid, int fd, struct socket_names *names, struct buffer *out);

typedef VECTOR(int) descriptor_list;

/* Adds those that an epoll instance watches. */
void descriptor_list_watched(pid_t tid, int epoll_fd, descriptor_list *watched);

/* The process that holds the lock for which process `pid` waits on this file; or 0. */
pid_t descriptor_lock_holder(pid_t pid, int fd);
