/* PostgreSQL's client library. */
#include "sql/source.h"

enum { TEXT = 1, NAME = 1, PREPARED_TEXT = 2, PREPARED_TYPES = 3 };
enum { TYPES = 2, VALUES, LENGTHS, FORMATS, FIRST_BYTES };

enum status {
    PGRES_COPY_OUT = 3,
    PGRES_COPY_IN = 4,
    PGRES_BAD_RESPONSE = 5,
    PGRES_FATAL_ERROR = 7,
    PGRES_COPY_BOTH = 8,
    PGRES_PIPELINE_SYNC = 10,
    PGRES_PIPELINE_ABORTED = 11,
};

static const struct value *element(const struct source_call *call, size_t array, size_t index)
{
    return source_item(source_items(source_item(call->values, array)), index);
}

/* It may hold zeroes, and need not end in one. */
static struct sql_text binary_value(const struct source_call *call, size_t index)
{
    uint64_t length = source_number(element(call, LENGTHS, index));
    struct sql_text string = source_text(element(call, VALUES, index));
    struct sql_text first = source_text(element(call, FIRST_BYTES, index));
    struct sql_text known = string.size > first.size ? string : first;
    return (struct sql_text){known.bytes, MIN(known.size, length), known.size < length};
}

static void read_parameters(const struct source_call *call, const struct prepared *prepared,
                            struct sql_values *values)
{
    const struct value *array = source_item(call->values, VALUES);
    for (size_t i = 0; i < source_items(array).count; i++) {
        const struct value *value = element(call, VALUES, i);
        uint32_t type = prepared ? wire_postgresql_type(prepared, i)
                                 : (uint32_t)source_number(element(call, TYPES, i));
        if (value->kind == VALUE_ADDRESS && !value->integer)
            sql_values_add_null(values);
        else if (value->kind != VALUE_BYTES)
            sql_values_add_unknown(values);
        else if (source_number(element(call, FORMATS, i)))
            wire_postgresql_binary(type, binary_value(call, i), values);
        else
            sql_values_add_text(values, source_text(value));
    }
    values->has_more |= array->kind == VALUE_ARRAY && array->truncated;
}

static void prepare(struct source_call *call, struct session *session)
{
    uint64_t name = session_key(source_text(source_item(call->values, NAME)));
    struct sql_text text = source_text(source_item(call->values, PREPARED_TEXT));
    session_send(session, STATEMENT_PREPARE, text)->name = name;
    struct buffer *types = &session_prepare(session, name, text)->types;
    for (size_t i = 0; i < source_items(source_item(call->values, PREPARED_TYPES)).count; i++)
        buffer_add(types, &(uint32_t){(uint32_t)source_number(element(call, PREPARED_TYPES, i))},
                   sizeof(uint32_t));
}

static void run(struct source_call *call, struct session *session)
{
    struct sql_text text = source_text(source_item(call->values, TEXT));
    const struct prepared *prepared = NULL;
    if (call->role == SQL_ROLE_PQ_EXEC || call->role == SQL_ROLE_PQ_SEND) {
        session_send(session, STATEMENT_RUN, text);
    } else {
        session_add(session, session_new_run(session, session_key(text), text));
        prepared = map_get(&session->prepared, session_key(text));
    }
    read_parameters(call, prepared, &session->last->values);
    statement_announce(call->output, session->last);
}

static bool blocks(enum sql_role role)
{
    return role <= SQL_ROLE_PQ_PREPARE;
}

static void enter(struct source_call *call)
{
    struct session *session = source_session(call, SQL_POSTGRESQL);
    if (!source_enter_outer(call, session))
        return;
    if (blocks(call->role)) /* it discards earlier results */
        session_abandon_all(session, CALL_UNFINISHED);
    if (call->role == SQL_ROLE_PQ_FINISH)
        source_close(call);
    else if (call->role == SQL_ROLE_PQ_PREPARE || call->role == SQL_ROLE_PQ_SEND_PREPARE)
        prepare(call, session);
    else if (call->role == SQL_ROLE_PQ_SEND_OTHER)
        session_send(session, STATEMENT_SILENT, sql_text_of(""));
    else if (call->role != SQL_ROLE_PQ_RESULT)
        run(call, session);
}

static void end_first(struct session *session)
{
    if (session->first->kind == STATEMENT_PREPARE)
        session_end_prepare(session);
    else
        statement_end(session->output, session_take(session));
}

/* "ERROR:  what went wrong\nLINE 1: ..." */
static void fail(struct statement *statement, struct sql_text message)
{
    const char *start = message.bytes ? message.bytes : "", *end = start + message.size;
    const char *line_end = memchr(start, '\n', message.size);
    end = line_end ? line_end : end;
    const char *label_end = memmem(start, end - start, ":  ", 3);
    start = label_end ? label_end + 3 : start;
    statement_fail(statement, start, end - start);
}

/* Returns whether more results must come. */
static bool take_result(struct source_call *call, struct statement *statement, uint64_t status)
{
    statement_charge(call->output, statement);
    bool copies = status == PGRES_COPY_OUT || status == PGRES_COPY_IN || status == PGRES_COPY_BOTH;
    statement->is_settled = !copies;
    if (status == PGRES_PIPELINE_ABORTED)
        fail(statement, sql_text_of("skipped after an earlier error"));
    else if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)
        fail(statement, source_text(source_item(call->values, call->values.count - 1)));
    return copies;
}

/* A request that could not be sent is the newest, and gets no result. */
static void refuse_last(struct session *session)
{
    for (size_t left = session->waiting - 1; left; left--)
        session_add(session, session_take(session));
    statement_charge(session->output, session->first);
    fail(session->first, sql_text_of("it could not be sent"));
    end_first(session);
}

static void leave(struct source_call *call)
{
    struct session *session = source_leave_outer(call);
    if (!session || !session->first)
        return;
    const struct value *result = source_item((struct value_list){&call->result, 1}, 0);
    bool is_null = result->kind == VALUE_ADDRESS && !result->integer;
    if (call->role == SQL_ROLE_PQ_RESULT) {
        if (is_null && session->first->is_settled)
            end_first(session);
        else if (!is_null && source_number(result) != PGRES_PIPELINE_SYNC)
            take_result(call, session->first, source_number(result));
    } else if (blocks(call->role) ? is_null : !source_number(result)) {
        refuse_last(session);
    } else if (blocks(call->role) && !take_result(call, session->first, source_number(result))) {
        end_first(session);
    }
}

const struct source source_libpq = {enter, leave};
