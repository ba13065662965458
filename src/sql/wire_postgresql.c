/* Version 3 of PostgreSQL's frontend/backend protocol. */
#include "sql/wire.h"

enum { HEADER_SIZE = 5, MAX_MESSAGE = 1 << 30, MAX_PORTALS = 64, UUID_SIZE = 16 };
enum { MIN_UNBUFFERED = 1 << 10, MAX_UNBUFFERED = 1 << 24 };

enum type_oid {
    OID_BOOL = 16,
    OID_INT8 = 20,
    OID_INT2 = 21,
    OID_INT4 = 23,
    OID_OID = 26,
    OID_FLOAT4 = 700,
    OID_FLOAT8 = 701,
    OID_UUID = 2950,
};

/* The request that a waiting statement stands for. */
enum step { PARSE, EXECUTE, QUERY, SYNC };

static const char request_types[] = "QPBEDCSHFXdcfp", reply_types[] = "123ACDEGHIKNRSTVWZcdnstv";

static bool is_among(uint8_t type, const char *types)
{
    return type && strchr(types, type);
}

static uint64_t read_number(struct cursor *in, size_t size)
{
    return __builtin_bswap64(cursor_integer(in, size)) >> (64 - 8 * size);
}

/* One that has no end is cut, and the last thing that can be read. */
static struct sql_text read_string(struct cursor *in)
{
    size_t left = in->left, size = left ? strnlen((const char *)in->at, left) : 0;
    struct sql_text text = {(const char *)in->at, size, size == left};
    cursor_take(in, size + 1);
    return text;
}

uint32_t wire_postgresql_type(const struct prepared *prepared, size_t index)
{
    uint32_t type = 0;
    if (prepared && index < prepared->types.size / sizeof type)
        memcpy(&type, prepared->types.bytes + index * sizeof type, sizeof type);
    return type;
}

static void add_uuid(const uint8_t *bytes, struct sql_values *values)
{
    struct buffer text = {0};
    for (size_t i = 0; i < UUID_SIZE; i++)
        buffer_add_format(&text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    sql_values_add_text(values, (struct sql_text){text.bytes, text.size, false});
    buffer_free(&text);
}

void wire_postgresql_binary(uint32_t type, struct sql_text bytes, struct sql_values *values)
{
    size_t size = type == OID_BOOL                                            ? 1
                  : type == OID_INT2                                          ? 2
                  : type == OID_INT4 || type == OID_OID || type == OID_FLOAT4 ? 4
                  : type == OID_INT8 || type == OID_FLOAT8                    ? 8
                  : type == OID_UUID                                          ? UUID_SIZE
                                                                              : 0;
    if (!size || size != bytes.size || bytes.is_cut) {
        sql_values_add_text(values, bytes);
        return;
    }
    if (type == OID_UUID) {
        add_uuid((const uint8_t *)bytes.bytes, values);
        return;
    }
    struct cursor in = cursor_over(bytes.bytes, size);
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } number = {read_number(&in, size)};
    uint64_t sign = type == OID_OID ? 0 : UINT64_C(1) << (8 * size - 1);
    if (type == OID_FLOAT4 || type == OID_FLOAT8)
        sql_values_add_real(values, type == OID_FLOAT4 ? number.narrow : number.wide);
    else
        sql_values_add_integer(values, (number.bits ^ sign) - sign, true);
}

static void read_types(struct cursor *in, struct prepared *prepared)
{
    prepared->types.size = 0;
    for (uint64_t left = read_number(in, 2); left && !in->failed; left--)
        buffer_add(&prepared->types, &(uint32_t){(uint32_t)read_number(in, 4)}, sizeof(uint32_t));
}

/* The rest of a Bind message, after its two names. */
static void read_parameters(struct cursor *in, const struct prepared *prepared,
                            struct sql_values *values)
{
    uint64_t format_count = read_number(in, 2);
    const uint8_t *formats = cursor_take(in, 2 * format_count);
    uint64_t count = read_number(in, 2);
    if (format_count > 1 && format_count != count)
        cursor_fail(in);
    for (size_t i = 0; i < count && !in->failed; i++) {
        uint64_t size = read_number(in, 4);
        if (in->failed || size == UINT32_MAX) {
            (in->failed ? sql_values_add_unknown : sql_values_add_null)(values);
            continue;
        }
        struct sql_text text = {(const char *)in->at, MIN(size, in->left), size > in->left};
        cursor_take(in, size);
        bool is_binary = format_count && formats[2 * (format_count > 1 ? i : 0) + 1];
        wire_postgresql_binary(is_binary ? wire_postgresql_type(prepared, i) : 0, text, values);
        values->has_more |= in->failed && i + 1 < count;
    }
    cursor_take(in, 2 * read_number(in, 2)); /* the formats of the result */
}

static bool read_header(const uint8_t *header, bool is_request, uint64_t *body_size)
{
    struct cursor in = cursor_over(header + 1, HEADER_SIZE - 1);
    *body_size = read_number(&in, 4) - 4;
    return is_among(header[0], is_request ? request_types : reply_types) &&
           *body_size < MAX_MESSAGE;
}

static bool is_well_formed(uint8_t type, struct cursor in)
{
    struct sql_values values = {0};
    struct sql_text text = read_string(&in);
    if (type != 'Q')
        text = read_string(&in);
    if (type == 'P')
        cursor_take(&in, 4 * read_number(&in, 2));
    if (type == 'B')
        read_parameters(&in, NULL, &values);
    buffer_free(&values.items);
    return !in.failed && !in.left &&
           (type == 'B' || wire_is_text((const uint8_t *)text.bytes, text.size));
}

static bool recognises(struct wire_data data)
{
    struct cursor in = cursor_over(data.bytes, data.size);
    const uint8_t *header;
    uint64_t size;
    do { /* Close may come first */
        header = cursor_take(&in, HEADER_SIZE);
        if (!header || !read_header(header, true, &size))
            return false;
    } while (*header == 'C' && cursor_take(&in, size));
    if (!is_among(*header, "QPB") || in.failed)
        return false;
    if (size <= in.left)
        return is_well_formed(*header, cursor_over(in.at, size)) &&
               (size == in.left || is_among(in.at[size], request_types));
    if (data.size == HEADER_SIZE) /* a buffer is flushed before a body that would not fit in it */
        return size >= MIN_UNBUFFERED && size < MAX_UNBUFFERED;
    if (*header == 'P')
        read_string(&in);
    /* A MySQL query of 81 bytes begins like this, but a long message is not split so early. */
    return *header != 'B' && size > UINT8_MAX &&
           sql_has_verb(SQL_POSTGRESQL, (const char *)in.at, in.left);
}

/* Takes a portal out of the session, if it is there. */
static struct statement *take_portal(struct wire *wire, uint64_t name)
{
    VECTOR_EACH (portal, &wire->portals) {
        struct statement *statement = *portal;
        if (statement->name == name) {
            *portal = wire->portals.items[--wire->portals.count];
            return statement;
        }
    }
    return NULL;
}

/* One that has never run is no statement. */
static void close_portal(struct session *session, uint64_t name)
{
    struct statement *statement = take_portal(session->wire, name);
    if (statement && statement->is_settled)
        statement_end(session->output, statement);
    else if (statement)
        statement_free(statement);
}

static void keep_portal(struct session *session, struct statement *statement)
{
    struct wire *wire = session->wire;
    close_portal(session, statement->name);
    if (wire->portals.count == MAX_PORTALS)
        close_portal(session, wire->portals.items[0]->name);
    VECTOR_PUSH(&wire->portals, statement);
}

static void read_bind(struct session *session, struct cursor *in)
{
    uint64_t portal = session_key(read_string(in));
    struct sql_text name = read_string(in);
    struct statement *statement = session_new_run(session, session_key(name), name);
    read_parameters(in, map_get(&session->prepared, session_key(name)), &statement->values);
    statement->name = portal;
    statement->step = EXECUTE;
    keep_portal(session, statement);
}

static void execute(struct session *session, uint64_t portal)
{
    struct statement *statement = take_portal(session->wire, portal);
    if (statement) {
        statement->resumed_ns = session->output->now_ns;
        statement->is_settled = false;
        session_add(session, statement);
        wire_announce(session, statement);
    } else { /* its reply must not go to the next one */
        statement = session_send(session, STATEMENT_SILENT, sql_text_of(""));
        statement->step = EXECUTE;
        statement->name = portal;
    }
}

static void add_sync(struct session *session)
{
    session_send(session, STATEMENT_SILENT, sql_text_of(""))->step = SYNC;
}

static void miss_requests(struct session *session)
{
    if (session->wire->portals.count)
        execute(session, session->wire->portals.items[session->wire->portals.count - 1]->name);
    add_sync(session);
}

static bool request(struct session *session, struct wire_message *message)
{
    struct cursor *in = &message->body;
    uint8_t type = *message->header;
    uint64_t object = type == 'C' || type == 'D' ? cursor_integer(in, 1) : 0;
    if (type == 'Q') {
        close_portal(session, session_key(sql_text_of("")));
        struct statement *statement = session_send(session, STATEMENT_RUN, read_string(in));
        statement->step = QUERY;
        wire_announce(session, statement);
    } else if (type == 'P') {
        uint64_t name = session_key(read_string(in));
        struct sql_text text = read_string(in);
        session_send(session, STATEMENT_PREPARE, text)->name = name;
        read_types(in, session_prepare(session, name, text));
    } else if (type == 'B') {
        read_bind(session, in);
    } else if (type == 'E') {
        execute(session, session_key(read_string(in)));
    } else if (type == 'S' || type == 'F') { /* each ends with ReadyForQuery */
        add_sync(session);
    } else if (type == 'C') {
        (object == 'S' ? session_forget : close_portal)(session, session_key(read_string(in)));
    } else if (type == 'D' && object == 'S') {
        session->wire->described = session_key(read_string(in));
    }
    return true;
}

static struct sql_text read_error(struct cursor *in)
{
    for (uint64_t field; (field = cursor_integer(in, 1));) {
        struct sql_text text = read_string(in);
        if (field == 'M')
            return text;
    }
    return sql_text_of("");
}

/* After an error the server skips all requests up to the next Sync. */
static void fail(struct session *session, struct sql_text message)
{
    struct statement *statement = session->first;
    if (statement->step == PARSE && statement->next && statement->next->step == EXECUTE) {
        session_forget(session, statement->name);
        statement_free(session_take(session));
        statement = session->first;
    }
    for (; statement && statement->step != SYNC; statement = statement->next) {
        if (statement->step == PARSE && statement != session->first)
            statement->kind = STATEMENT_SILENT;
        statement_charge(session->output, statement);
        statement_fail(statement, message.bytes, message.size);
        message = sql_text_of("skipped after an earlier error");
        if (statement->step == QUERY)
            return;
    }
}

static void complete(struct session *session, bool is_suspended)
{
    struct statement *statement = session->first;
    statement_charge(session->output, statement);
    statement->is_settled = true;
    if (is_suspended)
        keep_portal(session, session_take(session));
    else if (!statement->next || statement->next->step != SYNC) /* else its commit may yet fail */
        session_end_first(session);
}

static void become_ready(struct session *session, bool is_idle)
{
    for (bool is_last = false; session->first && !is_last;) {
        is_last = session->first->step >= QUERY;
        if (session->first->step == PARSE)
            session_end_prepare(session);
        else
            session_end_first(session);
    }
    /* Portals end with their transaction. Those that have not run belong to later requests. */
    struct wire *wire = session->wire;
    for (size_t left = is_idle ? wire->portals.count : 0; left; left--)
        if (wire->portals.items[left - 1]->is_settled)
            close_portal(session, wire->portals.items[left - 1]->name);
}

/* Replies whose form leaves no doubt. */
static bool confirms(uint8_t type, struct cursor in)
{
    if (type == 'Z')
        return in.left == 1 && is_among(*in.at, "ITE");
    if (type == 'C')
        return read_string(&in).size && !in.failed && !in.left;
    return is_among(type, "12") ? !in.left : type == 'E' && in.left && *in.at == 'S';
}

static bool reply(struct session *session, struct wire_message *message)
{
    struct cursor *in = &message->body;
    uint8_t type = *message->header;
    struct statement *first = session->first;
    session->wire->is_confirmed |= confirms(type, *in);
    if (!session->wire->is_confirmed)
        return !is_among(type, "12CEIZs");

    struct prepared *described = map_get(&session->prepared, session->wire->described);
    if (type == 't' && described)
        read_types(in, described);
    else if (type == 'Z')
        become_ready(session, in->left && *in->at == 'I');
    else if (type == 'E' && first)
        fail(session, read_error(in));
    else if (type == '1' && first && first->step == PARSE)
        session_end_prepare(session);
    else if (is_among(type, "CIs") && first && first->step == EXECUTE)
        complete(session, type == 's');
    return true;
}

const struct wire_protocol wire_postgresql = {
    SQL_POSTGRESQL, HEADER_SIZE, recognises, read_header, request, reply, miss_requests,
};
