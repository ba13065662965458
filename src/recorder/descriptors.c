#include "recorder/descriptors.h"

#include "sysdeps/proc.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { CGROUPS_SIZE = 4096 };

static long read_link(struct descriptor_calls *self, int fd, char *to, size_t room)
{
    char path[sizeof "/proc/2147483647/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/%d/fd/%d",
             CONTAINER_OF(self, struct remote_descriptors, calls)->tid, fd);
    return readlink(path, to, room);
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
    long process = syscall(SYS_pidfd_open, remote->pid, 0);
    if (process < 0)
        return -1;
    long copy = syscall(SYS_pidfd_getfd, process, fd, 0);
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
