#include "sysdeps/descriptors.h"

#include <arpa/inet.h>
#include <limits.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MAX_FIELDS = 10, PROC_PATH_SIZE = 64 };

/* Goes through the lines of a file of /proc, split at spaces. */
struct table {
    FILE *file;
    char line[PATH_MAX];
    char *fields[MAX_FIELDS]; /* "" past the last */
};

static void table_open(struct table *table, pid_t tid, const char *name)
{
    char *path = alloc_format("/proc/%d/%s", tid, name);
    table->file = fopen(path, "re");
    free(path);
}

/* Closes the file at its end. The last of the `count` fields is the rest of the line. */
static bool table_next(struct table *table, size_t count)
{
    if (!table->file || !fgets(table->line, sizeof table->line, table->file)) {
        if (table->file)
            fclose(table->file);
        return false;
    }
    char *at = table->line;
    for (size_t i = 0; i < count; i++) {
        table->fields[i] = at += strspn(at, " \t");
        at += strcspn(at, i + 1 < count ? " \t\n" : "\n");
        if (*at)
            *at++ = '\0';
    }
    return true;
}

/* The kernel prints each 32 bits of an address as a number. */
static union socket_address read_endpoint(const char *field)
{
    uint32_t words[4] = {0};
    size_t digits = strcspn(field, ":");
    for (size_t i = 0; i < MIN(digits / 8, COUNT_OF(words)); i++) {
        char part[9] = "";
        words[i] = (uint32_t)strtoul(memcpy(part, field + 8 * i, 8), NULL, 16);
    }
    in_port_t port = htons((in_port_t)strtoul(field + digits + !!field[digits], NULL, 16));
    union socket_address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = port}};
    if (digits > 8)
        memcpy(&address.v6.sin6_addr, words, sizeof words);
    else
        address.v4 = (struct sockaddr_in){AF_INET, port, .sin_addr = {words[0]}};
    return address;
}

static struct socket_ends *add_socket(struct socket_tables *tables, const char *inode)
{
    struct socket_ends *ends = NEW(struct socket_ends);
    free(map_put(&tables->by_inode, strtoull(inode, NULL, 10), ends));
    return ends;
}

/* sl local_address rem_address st queues timer retransmits uid timeout inode */
static void read_internet_table(struct table *table, struct socket_tables *tables)
{
    while (table_next(table, 10)) {
        struct socket_ends *ends = add_socket(tables, table->fields[9]);
        ends->own = read_endpoint(table->fields[1]);
        ends->peer = read_endpoint(table->fields[2]);
    }
}

/* Num RefCount Protocol Flags Type St Inode Path */
static void read_unix_table(struct table *table, struct socket_tables *tables)
{
    while (table_next(table, 8)) {
        if (!*table->fields[7])
            continue;
        struct sockaddr_un *address = &add_socket(tables, table->fields[6])->own.local;
        address->sun_family = AF_UNIX;
        memcpy(address->sun_path, table->fields[7],
               strnlen(table->fields[7], sizeof address->sun_path));
    }
}

static void read_table(pid_t tid, const char *name, struct socket_tables *tables)
{
    char path[PROC_PATH_SIZE];
    struct stat namespace = {0};
    snprintf(path, sizeof path, "/proc/%d/ns/net", tid);
    stat(path, &namespace);
    if (map_put(&tables->tables_read, hash_bytes(name, strlen(name)) ^ namespace.st_ino, tables))
        return;
    struct table table;
    snprintf(path, sizeof path, "net/%s", name);
    table_open(&table, tid, path);
    if (!strcmp(name, "unix"))
        read_unix_table(&table, tables);
    else
        read_internet_table(&table, tables);
}

/* A client's socket has no path, but its peer has. See sock_diag(7), which answers only for our
 * own network namespace. */
static uint32_t unix_peer(uint32_t inode)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {{.nlmsg_len = sizeof request,
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = NLM_F_REQUEST},
                 {.sdiag_family = AF_UNIX,
                  .udiag_ino = inode,
                  .udiag_show = UDIAG_SHOW_PEER,
                  .udiag_cookie = {~0U, ~0U}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct rtattr attribute;
        uint32_t peer;
    } answer = {0};
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0)
        return 0;
    bool known = send(fd, &request, sizeof request, 0) > 0 &&
                 recv(fd, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer &&
                 answer.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                 answer.attribute.rta_type == UNIX_DIAG_PEER;
    close(fd);
    return known ? answer.peer : 0;
}

static const char *link_of(pid_t tid, int fd, char path[PROC_PATH_SIZE])
{
    snprintf(path, PROC_PATH_SIZE, "/proc/%d/fd/%d", tid, fd);
    return path;
}

ssize_t descriptor_read_link(pid_t tid, int fd, char *to, size_t room)
{
    return readlink(link_of(tid, fd, (char[PROC_PATH_SIZE]){0}), to, room);
}

bool descriptor_find_socket(pid_t tid, int fd, struct socket_tables *tables,
                            struct socket_ends *ends)
{
    static const char *const files[][2] = {{"TCP", "tcp"},   {"TCPv6", "tcp6"},
                                           {"UDP", "udp"},   {"UDPv6", "udp6"},
                                           {"UNIX", "unix"}, {"UNIX-STREAM", "unix"}};
    static const char prefix[] = "socket:[";
    char path[PROC_PATH_SIZE], target[PROC_PATH_SIZE] = "";
    *ends = (struct socket_ends){0};
    if (descriptor_read_link(tid, fd, target, sizeof target - 1) <= 0 ||
        strncmp(target, prefix, strlen(prefix)) != 0 ||
        getxattr(link_of(tid, fd, path), "system.sockprotoname", ends->protocol,
                 sizeof ends->protocol - 1) <= 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (!strcmp(ends->protocol, files[i][0]))
            read_table(tid, files[i][1], tables);

    uint64_t inode = strtoull(target + strlen(prefix), NULL, 10);
    const struct socket_ends *own = map_get(&tables->by_inode, inode);
    if (own) {
        ends->own = own->own;
        ends->peer = own->peer;
        return true;
    }
    uint32_t peer_inode = strncmp(ends->protocol, "UNIX", 4) ? 0 : unix_peer((uint32_t)inode);
    const struct socket_ends *peer = peer_inode ? map_get(&tables->by_inode, peer_inode) : NULL;
    if (peer)
        ends->peer = peer->own;
    return peer;
}

void socket_tables_free(struct socket_tables *tables)
{
    map_free_with_values(&tables->by_inode);
    map_free(&tables->tables_read);
}

static void open_information(struct table *table, pid_t tid, int fd)
{
    char name[PROC_PATH_SIZE];
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    table_open(table, tid, name);
}

void descriptor_list_watched(pid_t tid, int epoll_fd, descriptor_list *watched)
{
    struct table table;
    for (open_information(&table, tid, epoll_fd); table_next(&table, 2);)
        if (!strcmp(table.fields[0], "tfd:"))
            VECTOR_PUSH(watched, (int)strtol(table.fields[1], NULL, 10));
}

/* A holder's line is "N: KIND ADVISORY WRITE PID MAJOR:MINOR:INODE ...", and those who wait for it
 * follow, with "->" after the number. The file is not asked for its inode, since its file system
 * may be what hangs. */
pid_t descriptor_lock_holder(pid_t pid, int fd)
{
    struct table table;
    uint64_t inode = 0;
    for (open_information(&table, pid, fd); table_next(&table, 2);)
        if (!strcmp(table.fields[0], "ino:"))
            inode = strtoull(table.fields[1], NULL, 10);

    pid_t holder = 0, found = 0;
    for (table.file = fopen("/proc/locks", "re"); table_next(&table, 8);) {
        const char *number = strrchr(table.fields[6], ':');
        if (strcmp(table.fields[1], "->") != 0)
            holder = (pid_t)strtol(table.fields[4], NULL, 10);
        else if (strtol(table.fields[5], NULL, 10) == pid && number &&
                 (!inode || strtoull(number + 1, NULL, 10) == inode))
            found = holder;
    }
    return MAX(found, 0);
}
