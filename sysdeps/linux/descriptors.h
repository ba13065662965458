/* What another process's file descriptors lead to. */
#pragma once

#include "base/map.h"
#include "sysdeps/proc.h"

#include <netinet/in.h>
#include <sys/un.h>

/* An address that is not known is all zeroes. */
struct socket_ends {
    char protocol[32]; /* as the kernel calls it */
    union socket_address {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    } own, peer;
};

/* Spares reading a network namespace's tables for each socket. All zeroes is empty. */
struct socket_tables {
    struct map by_inode;
    struct map tables_read;
};

void socket_tables_free(struct socket_tables *tables);

/* As readlink(2) on the descriptor's entry in /proc, which asks no file system. */
ssize_t descriptor_read_link(pid_t tid, int fd, char *to, size_t room);

/* Finds a socket in the tables of /proc, each of which is read once. That is slow, and needs no
 * more rights than reading its descriptor's link does. */
bool descriptor_find_socket(pid_t tid, int fd, struct socket_tables *tables,
                            struct socket_ends *ends);

typedef VECTOR(int) descriptor_list;

/* Adds those that an epoll instance watches. */
void descriptor_list_watched(pid_t tid, int epoll_fd, descriptor_list *watched);

/* The process that holds the lock for which process `pid` waits on this file; or 0. */
pid_t descriptor_lock_holder(pid_t pid, int fd);
