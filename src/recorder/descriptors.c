#include "recorder/descriptors.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { CGROUPS_SIZE = 4096 };

static long read_link(struct descriptor_calls *self, int fd, char *to, size_t room)
{
    return descriptor_read_link(CONTAINER_OF(self, struct remote_descriptors, calls)->tid, fd, to,
                                room);
}

static bool have_same_line(const char *ours, const char *theirs, const char *word)
{
    ours = strstr(ours, word);
    theirs = strstr(theirs, word);
    return !ours || (theirs && !strncmp(ours, theirs, strcspn(ours, "\n") + 1));
}

/* Taking a copy of a socket gives it the taker's traffic class and priority of cgroup v1. */
static bool shares_network_cgroups(pid_t tid)
{
    static char ours[CGROUPS_SIZE];
    char theirs[CGROUPS_SIZE];
    if (!*ours && proc_read(getpid(), "cgroup", ours, sizeof ours) < 0)
        return true;
    if (!strstr(ours, "net_"))
        return true;
    return proc_read(tid, "cgroup", theirs, sizeof theirs) > 0 &&
           have_same_line(ours, theirs, "net_cls") && have_same_line(ours, theirs, "net_prio");
}

static long reach_socket(struct descriptor_calls *self, int fd)
{
    const struct remote_descriptors *remote = CONTAINER_OF(self, struct remote_descriptors, calls);
    if (!shares_network_cgroups(remote->tid))
        return -1;
    long process = syscall(__NR_pidfd_open, remote->pid, 0);
    if (process < 0)
        return -1;
    long copy = syscall(__NR_pidfd_getfd, process, fd, 0);
    close((int)process);
    return copy;
}

static long get_address(long socket, bool is_peer, uint8_t to[NAME_MAX_ADDRESS])
{
    socklen_t size = NAME_MAX_ADDRESS;
    int result = is_peer ? getpeername((int)socket, (struct sockaddr *)to, &size)
                         : getsockname((int)socket, (struct sockaddr *)to, &size);
    return result < 0 ? result : (long)size;
}

static long get_protocol(long socket, uint8_t to[NAME_MAX_PROTOCOL])
{
    return fgetxattr((int)socket, NAME_PROTOCOL_ATTRIBUTE, to, NAME_MAX_PROTOCOL);
}

static void release_socket(long socket)
{
    close((int)socket);
}

struct remote_descriptors remote_descriptors_of(pid_t tid, pid_t pid)
{
    return (struct remote_descriptors){
        {read_link, reach_socket, get_address, get_protocol, release_socket}, tid, pid};
}

/* The same calls, on what the tables say. The "socket" is the address of its ends. */

struct listed_descriptors {
    struct remote_descriptors remote;
    struct socket_tables *tables;
    struct socket_ends ends;
};

static long find_socket(struct descriptor_calls *calls, int fd)
{
    struct listed_descriptors *self = CONTAINER_OF(calls, struct listed_descriptors, remote.calls);
    return descriptor_find_socket(self->remote.tid, fd, self->tables, &self->ends)
               ? (long)&self->ends
               : -1;
}

static long get_listed_address(long socket, bool is_peer, uint8_t to[NAME_MAX_ADDRESS])
{
    const struct socket_ends *ends = (const struct socket_ends *)socket;
    memcpy(to, is_peer ? &ends->peer : &ends->own, sizeof ends->own);
    return sizeof ends->own;
}

static long get_listed_protocol(long socket, uint8_t to[NAME_MAX_PROTOCOL])
{
    const struct socket_ends *ends = (const struct socket_ends *)socket;
    memcpy(to, ends->protocol, NAME_MAX_PROTOCOL);
    return (long)strlen(ends->protocol) + 1;
}

void descriptor_describe(pid_t tid, int fd, struct socket_tables *tables, struct buffer *out)
{
    struct listed_descriptors listed = {
        .remote = {{read_link, find_socket, get_listed_address, get_listed_protocol, NULL}, tid, 0},
        .tables = tables};
    uint8_t name[NAME_MAX_SIZE];
    size_t size = name_descriptor(&listed.remote.calls, fd, name);
    name_add_text(size ? name : (const uint8_t *)"?", MAX(size, 1), out);
}
