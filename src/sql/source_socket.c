/* The reads and writes of a program that speaks a protocol itself. */
#include "decode/render.h"
#include "sql/source.h"

#include <errno.h>
#include <sys/socket.h>

enum { DATA = 1, SEND_LENGTH = 2, SEND_COUNT = 3, RECEIVE_COUNT = 2, RECEIVE_FLAGS = 3 };

/* The `length` bytes of a buffer, or all those of a vector. */
static struct wire_data data_of(struct value_list values, uint64_t length, struct buffer *joined)
{
    const struct value *value = source_item(values, DATA);
    if (value->kind != VALUE_ARRAY) {
        struct sql_text text = source_text(value);
        size_t size = MIN(text.size, length);
        return (struct wire_data){size ? (const uint8_t *)text.bytes : (const uint8_t *)"", size,
                                  length - size};
    }
    uint64_t total = 0;
    joined->size = 0;
    for (size_t i = 0; i < value->count; i++) {
        struct value_list pair = source_items(&value->items[i]);
        struct sql_text text = source_text(source_item(pair, 0));
        uint64_t size = MIN(source_number(source_item(pair, 1)), INT32_MAX);
        if (joined->size == total)
            buffer_add(joined, text.bytes, MIN(text.size, size));
        total += size;
    }
    return (struct wire_data){(const uint8_t *)buffer_text(joined), joined->size,
                              total - joined->size};
}

struct wire_data source_socket_data(struct value_list values, struct buffer *joined)
{
    return data_of(values, MIN(source_number(source_item(values, SEND_LENGTH)), INT32_MAX), joined);
}

static void send_data(struct source_call *call)
{
    struct wire_data data = source_socket_data(call->values, call->joined);
    struct session *session = map_get(call->sessions, call->handle);
    if (session && wire_send(session, data))
        return;
    source_close(call);
    session = wire_recognise(call->output, data, call->role == SQL_ROLE_SEND);
    if (!session)
        return;
    source_add_session(call, session);
    if (!wire_send(session, data))
        source_close(call);
}

static void enter(struct source_call *call)
{
    if (call->role == SQL_ROLE_SEND || call->role == SQL_ROLE_WRITE) {
        send_data(call);
    } else if (call->role == SQL_ROLE_LIBRARY_SEND) {
        struct wire_data data = source_socket_data(call->values, call->joined);
        source_mysql_sends(call->thread, data.bytes, data.size);
    } else if (call->role == SQL_ROLE_CLOSE) {
        source_close(call);
    }
}

static void receive_data(struct source_call *call, struct session *session)
{
    uint64_t count = source_number(source_item(call->values, RECEIVE_COUNT));
    if (call->call->failed || source_number(source_item(call->values, RECEIVE_FLAGS)) & MSG_PEEK)
        return;
    count = MIN(count, INT32_MAX);
    struct wire_data data = data_of(call->values, count, call->joined);
    data.size = MIN(data.size, count);
    data.missing = count - data.size;
    if (!count)
        wire_fail(session, "the server has closed the connection");
    if (!count || !wire_receive(session, data))
        source_close(call);
}

static void leave(struct source_call *call)
{
    struct session *session = map_get(call->sessions, call->handle);
    int error = call->call->failed ? call->call->error_number : 0;
    if (!session || call->role == SQL_ROLE_LIBRARY_SEND)
        return;
    if (error && error != EAGAIN && error != EINTR) {
        const char *message = errno_description(error);
        wire_fail(session, message ? message : "");
        source_close(call);
    } else if (call->role == SQL_ROLE_RECEIVE) {
        receive_data(call, session);
    } else {
        struct wire_data data = source_socket_data(call->values, call->joined);
        uint64_t length = data.size + data.missing;
        uint64_t count = source_number(source_item(call->values, SEND_COUNT));
        wire_unsend(session, call->call->failed ? length : length - MIN(count, length));
    }
}

const struct source source_socket = {enter, leave};
