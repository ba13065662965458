/* The client/server protocol of MySQL and MariaDB. The capabilities that the two sides have agreed
 * on are not known after an attach, so each packet is told by its shape. */
#include "sql/wire.h"

#include <inttypes.h>
#include <stdio.h>

enum { HEADER_SIZE = 4, MAX_PAYLOAD = 0xffffff };

enum command {
    COM_QUERY = 0x03,
    COM_STMT_PREPARE = 0x16,
    COM_STMT_EXECUTE = 0x17,
    COM_STMT_CLOSE = 0x19,
};

enum packet { PACKET_OK = 0, PACKET_LOCAL_INFILE = 0xfb, PACKET_EOF = 0xfe, PACKET_ERROR = 0xff };

enum {
    OK_MIN_SIZE = 7,
    EOF_SIZE = 5,
    EXECUTE_MIN_SIZE = 10,
    PREPARE_OK_SIZE = 12,
    PROGRESS_REPORT = 0xffff, /* MariaDB's, in place of an error's number */
    SERVER_MORE_RESULTS_EXISTS = 0x08,
    SERVER_STATUS_CURSOR_EXISTS = 0x40,
    UNSIGNED_FLAG = 0x80,
};

/* MariaDB's name for the statement that was prepared last. */
#define LAST_PREPARED UINT32_MAX

enum field_type {
    TYPE_TINY = 1,
    TYPE_SHORT = 2,
    TYPE_LONG = 3,
    TYPE_FLOAT = 4,
    TYPE_DOUBLE = 5,
    TYPE_NULL = 6,
    TYPE_TIMESTAMP = 7,
    TYPE_LONGLONG = 8,
    TYPE_INT24 = 9,
    TYPE_DATE = 10,
    TYPE_TIME = 11,
    TYPE_DATETIME = 12,
    TYPE_YEAR = 13,
};

/* What a statement waits for. */
enum step { FIRST_RESULT, NEXT_RESULT, COLUMNS, FIRST_ROW, ROWS, REST_OF_ROW };

static uint64_t read_length(struct cursor *in)
{
    uint64_t first = cursor_integer(in, 1);
    return first < 0xfc ? first : cursor_integer(in, first == 0xfc ? 2 : first == 0xfd ? 3 : 8);
}

static struct sql_text read_text(struct cursor *in)
{
    uint64_t size = read_length(in);
    size_t kept = MIN(size, in->left);
    struct sql_text text = {(const char *)cursor_take(in, kept), kept, kept < size};
    if (text.is_cut)
        cursor_fail(in);
    return text;
}

static void read_time(struct cursor *in, enum field_type type, struct sql_values *values)
{
    struct sql_text packed = read_text(in);
    struct cursor parts = cursor_over(packed.bytes, packed.size);
    struct buffer text = {0};
    uint64_t hours = 0;
    if (type == TYPE_TIME) {
        buffer_add_text(&text, cursor_integer(&parts, 1) ? "-" : "");
        hours = 24 * cursor_integer(&parts, 4);
    } else {
        buffer_add_padded(&text, cursor_integer(&parts, 2), 4, '0');
        for (int i = 0; i < 2; i++)
            buffer_add_format(&text, "-%02" PRIu64, cursor_integer(&parts, 1));
        buffer_add_text(&text, type == TYPE_DATE ? "" : " ");
    }
    if (type != TYPE_DATE) {
        buffer_add_padded(&text, hours + cursor_integer(&parts, 1), 2, '0');
        for (int i = 0; i < 2; i++)
            buffer_add_format(&text, ":%02" PRIu64, cursor_integer(&parts, 1));
        if (parts.left)
            buffer_add_format(&text, ".%06" PRIu64, cursor_integer(&parts, 4));
    }
    sql_values_add_text(values, (struct sql_text){text.bytes, text.size, false});
    buffer_free(&text);
}

static void read_value(struct cursor *in, const uint8_t type[2], struct sql_values *values)
{
    static const uint8_t sizes[] = {
        [TYPE_TINY] = 1,   [TYPE_SHORT] = 2,    [TYPE_LONG] = 4,  [TYPE_FLOAT] = 4,
        [TYPE_DOUBLE] = 8, [TYPE_LONGLONG] = 8, [TYPE_INT24] = 4, [TYPE_YEAR] = 2};
    size_t size = type[0] < COUNT_OF(sizes) ? sizes[type[0]] : 0;
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } number = {size ? cursor_integer(in, size) : 0};
    bool is_signed = !(type[1] & UNSIGNED_FLAG);
    if (type[0] == TYPE_NULL) {
        sql_values_add_null(values);
    } else if (type[0] == TYPE_FLOAT || type[0] == TYPE_DOUBLE) {
        sql_values_add_real(values, type[0] == TYPE_FLOAT ? number.narrow : number.wide);
    } else if (size) {
        uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;
        sql_values_add_integer(values, (number.bits ^ sign) - sign, is_signed);
    } else if (type[0] == TYPE_TIMESTAMP || (type[0] >= TYPE_DATE && type[0] <= TYPE_DATETIME)) {
        read_time(in, type[0], values);
    } else {
        sql_values_add_text(values, read_text(in));
    }
}

/* Types are sent only when they change, so `types` keeps them. With MySQL's query attributes, each
 * has a name. */
static void read_parameters(struct cursor *in, uint64_t count, bool has_names, struct buffer *types,
                            struct sql_values *values)
{
    const uint8_t *nulls = cursor_take(in, count / 8 + (count % 8 != 0));
    if (cursor_integer(in, 1) == 1) {
        types->size = 0;
        for (uint64_t i = 0; i < count && !in->failed; i++) {
            buffer_add(types, &(uint16_t){(uint16_t)cursor_integer(in, 2)}, 2);
            if (has_names)
                read_text(in);
        }
    }
    if (types->size / 2 != count)
        cursor_fail(in);
    for (uint64_t i = 0; i < count && !in->failed; i++) {
        if (nulls[i / 8] >> i % 8 & 1)
            sql_values_add_null(values);
        else
            read_value(in, (const uint8_t *)types->bytes + 2 * i, values);
    }
}

/* A reading counts only if it uses up the packet. It does not if a value was sent ahead. */
static void read_bound_values(struct cursor packet, struct prepared *prepared,
                              struct sql_values *values)
{
    for (int has_names = 0; prepared->parameter_count && has_names <= 1; has_names++) {
        struct cursor in = packet;
        struct buffer types = {0};
        struct sql_values read = {0};
        buffer_add(&types, prepared->types.bytes, prepared->types.size);
        uint64_t count = has_names ? read_length(&in) : prepared->parameter_count;
        read_parameters(&in, count, has_names, &types, &read);
        if (!in.failed && !in.left) {
            buffer_free(&prepared->types);
            prepared->types = types;
            *values = read;
            return;
        }
        buffer_free(&types);
        buffer_free(&read.items);
    }
    prepared->types.size = 0;
    for (size_t i = 0; i < MIN(prepared->parameter_count, PAYLOAD_MAX_CONVERSIONS + 1); i++)
        sql_values_add_unknown(values);
}

void wire_mysql_parameters(struct wire_data packet, struct prepared *prepared,
                           struct sql_values *values)
{
    struct cursor in = cursor_over(packet.bytes, packet.size);
    uint64_t size = cursor_integer(&in, 3), sequence = cursor_integer(&in, 1);
    if (sequence || size != in.left || cursor_integer(&in, 1) != COM_STMT_EXECUTE)
        return;
    cursor_take(&in, EXECUTE_MIN_SIZE - 1);
    read_bound_values(in, prepared, values);
}

/* MySQL 8 may put a number of attributes before a query, and then the number 1. */
static void skip_attributes(struct cursor *in)
{
    if (in->left < 2 || in->at[1] != 1)
        return;
    uint64_t count = cursor_integer(in, 2) & 0xff;
    struct buffer types = {0};
    struct sql_values values = {0};
    if (count)
        read_parameters(in, count, true, &types, &values);
    buffer_free(&types);
    buffer_free(&values.items);
}

static bool recognises(struct wire_data data)
{
    struct cursor in = cursor_over(data.bytes, data.size);
    uint64_t size = cursor_integer(&in, 3), sequence = cursor_integer(&in, 1);
    bool is_whole = size <= in.left + data.missing;
    uint64_t command = cursor_integer(&in, 1);
    if (sequence || size < 2)
        return false;
    if (command == COM_STMT_EXECUTE) {
        cursor_take(&in, 5); /* its number and flags */
        return is_whole && size >= EXECUTE_MIN_SIZE && cursor_integer(&in, 4) == 1;
    }
    if (command == COM_QUERY)
        skip_attributes(&in);
    return (command == COM_QUERY || command == COM_STMT_PREPARE) &&
           wire_is_text(in.at, MIN(in.left, size - 1)) &&
           (is_whole || sql_has_verb(SQL_MYSQL, (const char *)in.at, in.left));
}

static bool read_header(const uint8_t *header, bool is_request, uint64_t *body_size)
{
    (void)is_request;
    *body_size = header[0] | header[1] << 8 | header[2] << 16;
    return true;
}

static struct statement *execute(struct session *session, struct cursor *in)
{
    uint64_t number = cursor_integer(in, 4);
    char name[sizeof "statement 4294967295"];
    snprintf(name, sizeof name, "statement %" PRIu32, (uint32_t)number);
    struct statement *statement = session_new_run(session, number, sql_text_of(name));
    session_add(session, statement);
    struct prepared *prepared = map_get(&session->prepared, number);
    cursor_take(in, 5); /* flags, and how often to run it */
    if (prepared)
        read_bound_values(*in, prepared, &statement->values);
    return statement;
}

static bool request(struct session *session, struct wire_message *message)
{
    struct cursor *in = &message->body;
    uint8_t sequence = message->header[3];
    if (sequence) { /* the rest of a long request, a file or a login */
        if (session->first && session->last->step == FIRST_RESULT)
            session->last->step = NEXT_RESULT;
        return session->wire->is_confirmed || session->first;
    }
    bool is_cut = in->left < message->size || message->size == MAX_PAYLOAD;
    uint64_t command = cursor_integer(in, 1);
    if (command == COM_QUERY)
        skip_attributes(in);
    struct sql_text text = {(const char *)in->at, in->left, is_cut};
    if (command == COM_QUERY) {
        wire_announce(session, session_send(session, STATEMENT_RUN, text));
    } else if (command == COM_STMT_EXECUTE) {
        wire_announce(session, execute(session, in));
    } else if (command == COM_STMT_PREPARE) {
        session_send(session, STATEMENT_PREPARE, text)->name = LAST_PREPARED;
        session_prepare(session, LAST_PREPARED, text);
    } else if (command == COM_STMT_CLOSE) {
        session_forget(session, cursor_integer(in, 4));
    } else {
        return session->wire->is_confirmed;
    }
    return true;
}

static bool read_error(struct session *session, struct cursor *in)
{
    uint64_t number = cursor_integer(in, 2);
    if (number == PROGRESS_REPORT)
        return true;
    if (in->left && *in->at == '#')
        cursor_take(in, strlen("#42000"));
    else if (!session->wire->is_confirmed)
        return false;
    session->wire->is_confirmed = true;
    statement_fail(session->first, (const char *)in->at, in->left);
    session_end_first(session);
    return true;
}

static uint64_t read_status(struct wire_message *message)
{
    if (message->size == EOF_SIZE) {
        cursor_take(&message->body, 2); /* warnings */
    } else {
        read_length(&message->body); /* rows */
        read_length(&message->body); /* the last id */
    }
    return cursor_integer(&message->body, 2);
}

static void end_result(struct session *session, uint64_t status)
{
    session->wire->is_confirmed = true;
    if (status & SERVER_MORE_RESULTS_EXISTS)
        session->first->step = NEXT_RESULT;
    else
        session_end_first(session);
}

static bool read_prepared(struct session *session, struct wire_message *message)
{
    struct statement *statement = session->first;
    struct cursor *in = &message->body;
    if (message->size < PREPARE_OK_SIZE)
        return false;
    session->wire->is_confirmed = true;
    statement->name = cursor_integer(in, 4);
    cursor_take(in, 2); /* columns */
    session_prepare(session, statement->name, statement_text(statement))->parameter_count =
        cursor_integer(in, 2);
    session_end_prepare(session);
    return true;
}

static bool read_result(struct session *session, struct wire_message *message, uint8_t kind)
{
    struct statement *statement = session->first;
    struct cursor *in = &message->body;
    if (kind == PACKET_LOCAL_INFILE) {
        statement->step = NEXT_RESULT;
        return true;
    }
    if (kind == PACKET_OK) {
        cursor_take(in, 1);
        if (statement->kind == STATEMENT_PREPARE)
            return read_prepared(session, message);
        if (message->size < OK_MIN_SIZE)
            return false;
        end_result(session, read_status(message));
        return true;
    }
    /* MariaDB adds a byte, which is 0 if it leaves out the columns that the client knows. */
    session->wire->columns_left = read_length(in);
    bool has_columns = !in->left || cursor_integer(in, 1);
    statement->step = has_columns ? COLUMNS : FIRST_ROW;
    return !in->left && !in->failed && session->wire->columns_left;
}

static void read_row(struct session *session, struct wire_message *message, uint8_t kind)
{
    struct statement *statement = session->first;
    bool follows_columns = statement->step == FIRST_ROW;
    bool is_end =
        kind == PACKET_EOF && statement->step != REST_OF_ROW && message->size < MAX_PAYLOAD;
    statement->step = message->size == MAX_PAYLOAD ? REST_OF_ROW : ROWS;
    if (!is_end)
        return;
    cursor_take(&message->body, 1);
    uint64_t status = read_status(message);
    if (!follows_columns || message->size != EOF_SIZE || status & SERVER_STATUS_CURSOR_EXISTS)
        end_result(session, status);
}

static bool reply(struct session *session, struct wire_message *message)
{
    struct wire *wire = session->wire;
    struct statement *statement = session->first;
    struct cursor *in = &message->body;
    /* What follows the reply to a COM_STMT_PREPARE comes here. */
    if (!statement || (statement->step == FIRST_RESULT && message->header[3] != 1))
        return wire->is_confirmed;
    uint8_t kind = in->left ? *in->at : 0;
    if (kind == PACKET_ERROR && statement->step != REST_OF_ROW)
        return cursor_take(in, 1) && read_error(session, in);
    if (statement->step <= NEXT_RESULT)
        return read_result(session, message, kind);
    if (statement->step != COLUMNS) {
        read_row(session, message, kind);
        return true;
    }
    if (!--wire->columns_left)
        statement->step = FIRST_ROW;
    return wire->is_confirmed |= in->left > 4 && !memcmp(in->at, "\3def", 4);
}

const struct wire_protocol wire_mysql = {
    SQL_MYSQL, HEADER_SIZE, recognises, read_header, request, reply, NULL,
};
