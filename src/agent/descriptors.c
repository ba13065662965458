#include "agent/descriptors.h"

#include "agent/agent.h"

#include <errno.h>
#include <sys/syscall.h>

enum { CURRENT_FOLDER = -100, MAX_DIGITS = 10 };

static long read_link(struct descriptor_calls *self, int fd, char *to, size_t room)
{
    (void)self;
    static const char folder[] = "/proc/thread-self/fd/";
    char path[sizeof folder + MAX_DIGITS], *at = path + sizeof path;
    if (AGENT_LOAD(agent_state.confined))
        return -EPERM;
    *--at = '\0';
    do
        *--at = (char)('0' + fd % 10);
    while (fd /= 10);
    for (size_t left = sizeof folder - 1; left; left--)
        *--at = folder[left - 1];
    return machine_syscall(SYS_readlinkat, (uint64_t)CURRENT_FOLDER, (address_t)at, (address_t)to,
                           room);
}

static long reach_socket(struct descriptor_calls *self, int fd)
{
    (void)self;
    return fd;
}

static long get_address(long socket, bool is_peer, uint8_t to[NAME_MAX_ADDRESS])
{
    uint32_t size = NAME_MAX_ADDRESS;
    long result = machine_syscall(is_peer ? SYS_getpeername : SYS_getsockname, socket,
                                  (address_t)to, (address_t)&size, 0);
    return result < 0 ? result : size;
}

static long get_protocol(long socket, uint8_t to[NAME_MAX_PROTOCOL])
{
    return machine_syscall(SYS_fgetxattr, socket, (address_t)NAME_PROTOCOL_ATTRIBUTE, (address_t)to,
                           NAME_MAX_PROTOCOL);
}

struct descriptor_calls agent_descriptors = {read_link, reach_socket, get_address, get_protocol,
                                             NULL};
