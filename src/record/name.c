#include "record/name.h"

#include "base/buffer.h"

#include <arpa/inet.h>
#include <sys/un.h>

/* Nothing for an address that has not been given. */
static void add_address(const uint8_t *bytes, size_t size, struct buffer *out)
{
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
        char room[NAME_MAX_ADDRESS + 1];
    } address;
    char text[INET6_ADDRSTRLEN];
    memset(&address, 0, sizeof address);
    memcpy(&address, bytes, MIN(size, NAME_MAX_ADDRESS));
    const char *path = address.room + offsetof(struct sockaddr_un, sun_path);
    if (address.v4.sin_family == AF_INET && address.v4.sin_port) {
        buffer_add_format(out, "%s:%u", inet_ntop(AF_INET, &address.v4.sin_addr, text, sizeof text),
                          ntohs(address.v4.sin_port));
    } else if (address.v4.sin_family == AF_INET6 && address.v6.sin6_port) {
        buffer_add_format(out, "[%s]:%u",
                          inet_ntop(AF_INET6, &address.v6.sin6_addr, text, sizeof text),
                          ntohs(address.v6.sin6_port));
    } else if (address.v4.sin_family == AF_UNIX && size > sizeof(sa_family_t)) {
        buffer_add_format(out, "%s%s", *path ? "" : "@", path + !*path);
    }
}

static void add_socket(const uint8_t *bytes, size_t size, struct buffer *out)
{
    const struct socket_name *name = (const struct socket_name *)bytes;
    if (size < sizeof *name || (size_t)name->protocol_size + name->local_size > size - sizeof *name)
        return;
    const uint8_t *local = name->parts + name->protocol_size, *peer = local + name->local_size;
    const uint8_t *dash = memchr(name->parts, '-', name->protocol_size); /* as in UNIX-STREAM */
    buffer_add(out, name->parts, (dash ? dash : local) - name->parts);
    buffer_add_text(out, name->protocol_size ? ":[" : "socket:[");
    add_address(local, name->local_size, out);
    size_t arrow = out->size;
    buffer_add_text(out, "->");
    add_address(peer, bytes + size - peer, out);
    out->size = out->size == arrow + strlen("->") ? arrow : out->size;
    buffer_add_char(out, ']');
}

void name_add_text(const uint8_t *bytes, size_t size, struct buffer *out)
{
    if (size && !bytes[0])
        add_socket(bytes, size, out);
    else
        buffer_add(out, bytes, size);
}
