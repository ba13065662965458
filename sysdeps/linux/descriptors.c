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

/* The kernel prints each 32 bits of an address as a number. Returns the port. */
static unsigned add_endpoint(struct buffer *out, const char *field)
{
    uint32_t words[4] = {0};
    size_t digits = strcspn(field, ":");
    bool is_wide = digits > 8;
    for (size_t i = 0; i < MIN(digits / 8, COUNT_OF(words)); i++) {
        char part[9] = "";
        words[i] = (uint32_t)strtoul(memcpy(part, field + 8 * i, 8), NULL, 16);
    }
    char text[INET6_ADDRSTRLEN];
    unsigned port = (unsigned)strtoul(field + digits + !!field[digits], NULL, 16);
    inet_ntop(is_wide ? AF_INET6 : AF_INET, words, text, sizeof text);
    buffer_add_format(out, is_wide ? "[%s]:%u" : "%s:%u", text, port);
    return port;
}

static void put_name(struct socket_names *names, const char *inode, const char *name)
{
    free(map_put(&names->by_inode, strtoull(inode, NULL, 10), alloc_string(name)));
}

/* sl local_address rem_address st queues timer retransmits uid timeout inode */
static void read_internet_table(struct table *table, const char *name, struct socket_names *names)
{
    struct buffer text = {0};
    while (table_next(table, 10)) {
        text.size = 0;
        buffer_add_format(&text, "%.3s to ", name);
        if (!add_endpoint(&text, table->fields[2])) {
            text.size = 0;
            buffer_add_format(&text, "%.3s at ", name);
            add_endpoint(&text, table->fields[1]);
        }
        put_name(names, table->fields[9], buffer_text(&text));
    }
    buffer_free(&text);
}

/* Num RefCount Protocol Flags Type St Inode Path */
static void read_unix_table(struct table *table, struct socket_names *names)
{
    while (table_next(table, 8))
        if (*table->fields[7])
            put_name(names, table->fields[6], table->fields[7]);
}

static void read_table(pid_t tid, const char *name, struct socket_names *names)
{
    char path[PROC_PATH_SIZE];
    struct stat namespace = {0};
    snprintf(path, sizeof path, "/proc/%d/ns/net", tid);
    stat(path, &namespace);
    if (map_put(&names->tables_read, hash_bytes(name, strlen(name)) ^ namespace.st_ino, names))
        return;
    struct table table;
    snprintf(path, sizeof path, "net/%s", name);
    table_open(&table, tid, path);
    if (!strcmp(name, "unix"))
        read_unix_table(&table, names);
    else
        read_internet_table(&table, name, names);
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

static bool describe_socket(pid_t tid, const char *link, uint64_t inode, struct socket_names *names,
                            struct buffer *out)
{
    static const char *const tables[][2] = {{"TCP", "tcp"},   {"TCPv6", "tcp6"},
                                            {"UDP", "udp"},   {"UDPv6", "udp6"},
                                            {"UNIX", "unix"}, {"UNIX-STREAM", "unix"}};
    char protocol[32] = "";
    getxattr(link, "system.sockprotoname", protocol, sizeof protocol - 1);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        if (!strcmp(protocol, tables[i][0]))
            read_table(tid, tables[i][1], names);

    const char *name = map_get(&names->by_inode, inode), *prefix = "";
    if (!strncmp(protocol, "UNIX", 4)) {
        uint32_t peer = name ? 0 : unix_peer((uint32_t)inode);
        prefix = name ? "unix at " : "unix to ";
        name = peer ? map_get(&names->by_inode, peer) : name;
    }
    if (name)
        buffer_add_format(out, "%s%s", prefix, name);
    return name;
}

void descriptor_describe(pid_t tid, int fd, struct socket_names *names, struct buffer *out)
{
    static const char socket_prefix[] = "socket:[";
    char link[PROC_PATH_SIZE], target[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/fd/%d", tid, fd);
    if (readlink(link, target, sizeof target - 1) <= 0)
        buffer_add_text(out, "?");
    else if (strncmp(target, socket_prefix, strlen(socket_prefix)) != 0 ||
             !describe_socket(tid, link, strtoull(target + strlen(socket_prefix), NULL, 10), names,
                              out))
        buffer_add_text(out, target);
}

void socket_names_free(struct socket_names *names)
{
    map_free_with_values(&names->by_inode);
    map_free(&names->tables_read);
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
