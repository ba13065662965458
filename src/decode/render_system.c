/* Signals, error numbers, socket addresses and times. Their numbers are the same on all the
 * architectures that are traced, so this machine's C library can name them. */
#include "base/cursor.h"
#include "decode/render_parts.h"
#include "decode/system_names.h"

#include <arpa/inet.h>
#include <signal.h>
#include <time.h>

enum {
    /* As programs and shells count: the C library keeps 32 and 33 for itself. */
    FIRST_REAL_TIME_SIGNAL = 34,
    LAST_SIGNAL = 64,
};

void render_signal(int number, struct buffer *out)
{
    const char *name = system_signal_name(number);
    if (name) {
        buffer_add_text(out, name);
    } else if (number == FIRST_REAL_TIME_SIGNAL) {
        buffer_add_text(out, "SIGRTMIN");
    } else if (number > FIRST_REAL_TIME_SIGNAL && number <= LAST_SIGNAL) {
        buffer_add_text(out, "SIGRTMIN+");
        buffer_add_signed(out, number - FIRST_REAL_TIME_SIGNAL);
    } else {
        buffer_add_signed(out, number);
    }
}

void render_signal_set(const uint8_t *bytes, size_t size, struct buffer *out)
{
    size = MIN(size, LAST_SIGNAL / 8);
    bool inverted = bits_are_mostly_set(bytes, size);
    buffer_add_text(out, inverted ? "~[" : "[");
    size_t start = out->size;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        if (bit_is_set(bytes, bit) != inverted) {
            buffer_add_text(out, out->size > start ? ", " : " ");
            render_signal((int)bit + 1, out);
        }
    }
    buffer_add_text(out, out->size > start ? " ]" : "]");
}

/* The kernel's own numbers, which a tracer sees but no C library knows. */
struct kernel_error {
    int number;
    const char *name, *description;
};

static const struct kernel_error *find_kernel_error(int number)
{
    static const struct kernel_error errors[] = {
        {512, "ERESTARTSYS", "Interrupted; restarts unless a handler lacks SA_RESTART"},
        {513, "ERESTARTNOINTR", "Interrupted; always restarts"},
        {514, "ERESTARTNOHAND", "Interrupted; restarts unless a handler runs"},
        {515, "ENOIOCTLCMD", "No such ioctl command"},
        {516, "ERESTART_RESTARTBLOCK", "Interrupted; continues in restart_syscall"},
        {524, "ENOTSUPP", "Operation is not supported"},
    };
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].number == number)
            return &errors[i];
    return NULL;
}

const char *errno_name(int number)
{
    const struct kernel_error *error = find_kernel_error(number);
    return error ? error->name : system_error_name(number);
}

const char *errno_description(int number)
{
    const struct kernel_error *error = find_kernel_error(number);
    if (error)
        return error->description;
    return system_error_name(number) ? strerror(number) : "Unknown error";
}

static void add_family(uint64_t family, struct buffer *out)
{
    static const char *const names[] = {
        [AF_UNSPEC] = "AF_UNSPEC",   [AF_UNIX] = "AF_UNIX",
        [AF_INET] = "AF_INET",       [AF_INET6] = "AF_INET6",
        [AF_NETLINK] = "AF_NETLINK", [AF_PACKET] = "AF_PACKET",
        [AF_CAN] = "AF_CAN",         [AF_BLUETOOTH] = "AF_BLUETOOTH",
        [AF_ALG] = "AF_ALG",         [AF_VSOCK] = "AF_VSOCK",
        [AF_XDP] = "AF_XDP",
    };
    if (family < COUNT_OF(names) && names[family])
        buffer_add_text(out, names[family]);
    else
        buffer_add_unsigned(out, family);
}

/* `cursor` is after the family. */
static bool add_internet_address(int family, struct cursor cursor, struct buffer *out)
{
    bool is_6 = family == AF_INET6;
    uint16_t port = ntohs((uint16_t)cursor_integer(&cursor, sizeof port));
    cursor_take(&cursor, is_6 ? sizeof(uint32_t) : 0); /* the flow label */
    const uint8_t *host = cursor_take(&cursor, is_6 ? sizeof(struct in6_addr) : sizeof(in_addr_t));
    char text[INET6_ADDRSTRLEN];
    if (!host || !inet_ntop(family, host, text, sizeof text))
        return false;

    uint64_t scope = is_6 ? cursor_integer(&cursor, sizeof(uint32_t)) : 0;
    buffer_add_text(out, is_6 ? "[" : "");
    buffer_add_text(out, text);
    if (scope) {
        buffer_add_char(out, '%');
        buffer_add_unsigned(out, scope);
    }
    buffer_add_text(out, is_6 ? "]:" : ":");
    buffer_add_unsigned(out, port);
    return true;
}

static void add_unix_address(const uint8_t *path, size_t size, struct buffer *out)
{
    if (path[0]) {
        render_string(path, strnlen((const char *)path, size), 1, out);
    } else {
        buffer_add_char(out, '@');
        render_string(path + 1, size - 1, 1, out);
    }
}

void render_sockaddr(const uint8_t *bytes, size_t size, const char *padding, struct buffer *out)
{
    struct cursor cursor = cursor_over(bytes, size);
    int family = (int)cursor_integer(&cursor, sizeof(sa_family_t));
    if (cursor.failed) {
        buffer_add_format(out, size ? "{%s?%s}" : "{}", padding, padding);
        return;
    }
    buffer_add_char(out, '{');
    buffer_add_text(out, padding);
    add_family(family, out);
    if (cursor.left && family != AF_UNSPEC) {
        buffer_add_text(out, ", ");
        bool is_internet = family == AF_INET || family == AF_INET6;
        if (family == AF_UNIX)
            add_unix_address(cursor.at, cursor.left, out);
        else if (!is_internet || !add_internet_address(family, cursor, out))
            render_string(cursor.at, cursor.left, 1, out);
    }
    buffer_add_text(out, padding);
    buffer_add_char(out, '}');
}

/* In UTC, so that a saved trace reads the same everywhere. 0 and -1 mean "none" and "failed". */
bool render_date(int64_t seconds, struct buffer *out)
{
    const int64_t year_10000 = 253402300800;
    time_t time = seconds;
    struct tm parts;
    if (seconds <= 0 || seconds >= year_10000 || !gmtime_r(&time, &parts))
        return false;
    const size_t room = sizeof "9999-12-31T23:59:59Z";
    out->size += strftime(buffer_reserve(out, room), room, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return true;
}

bool render_seconds(const struct value *pair, struct buffer *out)
{
    bool is_nano = pair->lens == LENS_TIMESPEC;
    if (pair->count != 2 || pair->items[0].kind != VALUE_INTEGER ||
        pair->items[1].kind != VALUE_INTEGER || (int64_t)pair->items[0].integer < 0 ||
        pair->items[1].integer >= (is_nano ? 1000000000U : 1000000U))
        return false;
    buffer_add_unsigned(out, pair->items[0].integer);
    buffer_add_char(out, '.');
    buffer_add_padded(out, pair->items[1].integer, is_nano ? 9 : 6, '0');
    buffer_add_char(out, 's');
    return true;
}
