#include "sql/wire.h"

enum { MAX_KEPT_REQUEST = 1 << 20, MAX_KEPT_REPLY = 1024, MAX_SPARE = 64 << 10, TEXT_SAMPLE = 6 };

enum progress { GOES_ON, IS_FOREIGN, IS_LOST };

const struct wire_protocol *wire_protocol_of(struct wire_data data)
{
    /* The stricter test goes first: one's header can look like the other's. */
    static const struct wire_protocol *const protocols[] = {&wire_postgresql, &wire_mysql};
    for (size_t i = 0; i < COUNT_OF(protocols); i++)
        if (data.size >= protocols[i]->header_size && protocols[i]->recognises(data))
            return protocols[i];
    return NULL;
}

struct session *wire_recognise(struct sql_output *output, struct wire_data data, bool is_socket)
{
    const struct wire_protocol *protocol = wire_protocol_of(data);
    if (!protocol)
        return NULL;
    struct session *session = session_new(output, protocol->dialect);
    session->wire = NEW(struct wire);
    session->wire->protocol = protocol;
    session->wire->is_socket = is_socket;
    return session;
}

bool wire_is_text(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < MIN(size, TEXT_SAMPLE); i++)
        if (bytes[i] < ' ' && (bytes[i] < '\t' || bytes[i] > '\r'))
            return false;
    return size;
}

void wire_announce(struct session *session, struct statement *statement)
{
    if (session->wire->is_confirmed && statement->kind == STATEMENT_RUN)
        statement_announce(session->output, statement);
}

static void restart(struct wire_stream *stream)
{
    stream->kept.size = 0;
    stream->has_gap = false;
    if (stream->kept.capacity > MAX_SPARE)
        buffer_free(&stream->kept);
}

static void skip(struct wire_data *data, uint64_t size)
{
    size_t captured = MIN(size, data->size);
    data->bytes += captured;
    data->size -= captured;
    data->missing -= size - captured;
}

static enum progress take_header(const struct wire_protocol *protocol, struct wire_stream *stream,
                                 bool is_request, struct wire_data *data)
{
    size_t size = MIN(protocol->header_size - stream->kept.size, data->size);
    if (!size)
        return IS_LOST;
    buffer_add(&stream->kept, data->bytes, size);
    skip(data, size);
    if (stream->kept.size < protocol->header_size)
        return GOES_ON;
    if (!protocol->read_header((const uint8_t *)stream->kept.bytes, is_request, &stream->size))
        return IS_FOREIGN;
    stream->left = stream->size;
    return GOES_ON;
}

static void take_body(struct wire_stream *stream, size_t most, struct wire_data *data)
{
    uint64_t size = MIN(stream->left, data->size + data->missing);
    size_t kept = stream->has_gap ? 0 : MIN(MIN(size, data->size), most - stream->kept.size);
    buffer_add(&stream->kept, data->bytes, kept);
    stream->has_gap |= kept < size;
    stream->left -= size;
    skip(data, size);
}

static enum progress feed(struct session *session, bool is_request, struct wire_data data)
{
    const struct wire_protocol *protocol = session->wire->protocol;
    struct wire_stream *stream = is_request ? &session->wire->requests : &session->wire->replies;
    size_t header_size = protocol->header_size;
    while (data.size || data.missing) {
        if (stream->kept.size < header_size) {
            enum progress progress = take_header(protocol, stream, is_request, &data);
            if (progress != GOES_ON)
                return progress;
            if (stream->kept.size < header_size)
                continue;
        }
        take_body(stream, header_size + (is_request ? MAX_KEPT_REQUEST : MAX_KEPT_REPLY), &data);
        if (stream->left)
            break;
        const uint8_t *header = (const uint8_t *)stream->kept.bytes;
        struct wire_message message = {
            header, cursor_over(header + header_size, stream->kept.size - header_size),
            stream->size};
        if (!(is_request ? protocol->request : protocol->reply)(session, &message))
            return IS_FOREIGN;
        restart(stream);
    }
    return GOES_ON;
}

/* Nothing that was sent is shown. */
static bool disbelieve(struct session *session)
{
    session->wire->is_socket = false;
    return false;
}

bool wire_send(struct session *session, struct wire_data data)
{
    struct wire *wire = session->wire;
    uint64_t repeated = MIN(wire->unsent, data.size + data.missing);
    wire->unsent -= repeated;
    skip(&data, repeated);
    if (!data.size && !data.missing)
        return true;
    if (wire->has_lost_replies)
        session_abandon_all(session, CALL_UNFINISHED);
    if (wire->has_lost_replies || (!session->first && session->dialect == SQL_MYSQL))
        restart(&wire->replies);
    wire->has_lost_replies = false;

    enum progress progress = feed(session, true, data);
    if (progress == IS_LOST) {
        restart(&wire->requests);
        if (wire->protocol->miss_requests)
            wire->protocol->miss_requests(session);
    }
    return progress != IS_FOREIGN || disbelieve(session);
}

void wire_unsend(struct session *session, uint64_t size)
{
    session->wire->unsent += size;
}

bool wire_receive(struct session *session, struct wire_data data)
{
    struct wire *wire = session->wire;
    if (!wire->has_lost_replies && feed(session, false, data) == GOES_ON)
        return true;
    if (!wire->is_confirmed)
        return disbelieve(session);
    wire->has_lost_replies = true;
    for (struct statement *each = session->first; each; each = each->next) {
        statement_charge(session->output, each);
        each->is_settled = true;
    }
    return true;
}

void wire_fail(struct session *session, const char *message)
{
    if (!session->wire->is_confirmed) {
        disbelieve(session);
        return;
    }
    for (struct statement *each = session->first; each; each = each->next) {
        if (!each->is_settled) {
            statement_charge(session->output, each);
            statement_fail(each, message, strlen(message));
        }
    }
}

/* Without any reply, only a request that can hardly be anything else is a statement. */
static void drop_doubtful(struct session *session)
{
    for (struct statement *each = session->first; each; each = each->next) {
        struct sql_text text = statement_text(each);
        if (!session->wire->is_socket || !sql_has_verb(session->dialect, text.bytes, text.size))
            each->kind = STATEMENT_SILENT;
    }
}

void wire_close(struct session *session, enum call_outcome outcome)
{
    struct wire *wire = session->wire;
    if (!wire->is_confirmed)
        drop_doubtful(session);
    VECTOR_EACH (portal, &wire->portals) {
        if ((*portal)->is_settled)
            statement_end(session->output, *portal);
        else
            statement_free(*portal);
    }
    VECTOR_FREE(&wire->portals);
    buffer_free(&wire->requests.kept);
    buffer_free(&wire->replies.kept);
    free(wire);
    session_free(session, outcome);
}
