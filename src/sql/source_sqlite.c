/* SQLite. A statement runs from its first step to its last, and is charged with the steps alone:
 * between them the program is at work on the rows. */
#include "sql/source.h"

enum { TEXT = 1, INDEX = 1, ROW = 2, VALUE = 2, PREPARED = 2, REST = 3, TEXT_ADDRESS = 4 };
enum { SQLITE_OK = 0, SQLITE_ABORT = 4, SQLITE_ROW = 100, SQLITE_DONE = 101 };

static void fail(struct source_call *call, struct statement *statement)
{
    static const char *const names[] = {
        "OK",       "ERROR",    "INTERNAL",  "PERM",   "ABORT",   "BUSY",       "LOCKED",
        "NOMEM",    "READONLY", "INTERRUPT", "IOERR",  "CORRUPT", "NOTFOUND",   "FULL",
        "CANTOPEN", "PROTOCOL", "EMPTY",     "SCHEMA", "TOOBIG",  "CONSTRAINT", "MISMATCH",
        "MISUSE",   "NOLFS",    "AUTH",      "FORMAT", "RANGE",   "NOTADB"};
    unsigned code = source_number(&call->result) & 0xff; /* the rest extends it */
    char *message = code < COUNT_OF(names) ? alloc_format("SQLITE_%s", names[code])
                                           : alloc_format("SQLite error %u", code);
    statement_fail(statement, message, strlen(message));
    free(message);
    call->thread->failures++;
}

static void begin(struct source_call *call)
{
    const struct value *text = source_item(call->values, TEXT);
    if (text->kind == VALUE_ADDRESS && !text->integer) /* SQLite is reading its schema */
        return;
    bool began_unseen =
        !map_get(call->sessions, call->handle) && source_number(source_item(call->values, ROW));
    struct session *session = source_session(call, SQL_SQLITE);
    source_enter_outer(call, session);
    if (began_unseen) {
        session_send(session, STATEMENT_SILENT, sql_text_of(""));
        return;
    }
    if (text->kind == VALUE_BYTES)
        session_send(session, STATEMENT_RUN, source_text(text));
    else
        session_add(session, session_new_run(session, 0, sql_text_of("")));
    struct sql_values *values = &session->first->values;
    VECTOR_EACH (binding, &session->bindings) {
        if (binding->count)
            sql_values_add_all(values, binding);
        else
            sql_values_add_unknown(values);
    }
    statement_announce(call->output, session->first);
}

static void bind(struct source_call *call)
{
    uint64_t index = source_number(source_item(call->values, INDEX)) - 1;
    if (index > PAYLOAD_MAX_CONVERSIONS)
        return;
    struct session *session = source_session(call, SQL_SQLITE);
    while (session->bindings.count <= index)
        VECTOR_PUSH(&session->bindings, (struct sql_values){0});
    struct sql_values *binding = &session->bindings.items[index];
    binding->count = binding->items.size = 0;

    const struct value *value = source_item(call->values, VALUE);
    if (value->kind == VALUE_INTEGER)
        sql_values_add_integer(binding, value->integer, true);
    else if (value->kind == VALUE_REAL)
        sql_values_add_real(binding, value->real);
    else if (value->kind == VALUE_BYTES)
        sql_values_add_text(binding, source_text(value));
    else if (call->values.count <= VALUE || (value->kind == VALUE_ADDRESS && !value->integer))
        sql_values_add_null(binding);
}

static void clear_bindings(struct session *session)
{
    VECTOR_EACH (binding, &session->bindings) {
        binding->count = binding->items.size = 0;
        sql_values_add_null(binding);
    }
}

static void enter(struct source_call *call)
{
    struct session *session = map_get(call->sessions, call->handle);
    struct statement *statement = session ? session->first : NULL;
    /* A step that has to prepare its statement again resets it. */
    if (call->role == SQL_ROLE_SQLITE_RESET && statement && !source_enter_outer(call, session))
        return;
    if (call->role == SQL_ROLE_SQLITE_STEP && statement) {
        statement->resumed_ns = call->output->now_ns;
        statement->is_settled = false;
        source_enter_outer(call, session);
    } else if (call->role == SQL_ROLE_SQLITE_STEP) {
        begin(call);
    } else if (call->role == SQL_ROLE_SQLITE_BIND) {
        bind(call);
    } else if (call->role == SQL_ROLE_SQLITE_EXEC) {
        call->thread->failures_before_exec = call->thread->failures;
    } else if (call->role == SQL_ROLE_SQLITE_FINALIZE) {
        source_close(call);
    } else if (call->role == SQL_ROLE_SQLITE_RESET && session) {
        session_abandon_all(session, CALL_UNFINISHED);
    } else if (call->role == SQL_ROLE_SQLITE_CLEAR && session) {
        clear_bindings(session);
    }
}

/* For a text that was never run. */
static void refuse(struct source_call *call)
{
    struct statement *statement = statement_new(call->output, SQL_SQLITE, STATEMENT_RUN,
                                                source_text(source_item(call->values, TEXT)));
    statement_charge(call->output, statement);
    fail(call, statement);
    statement_end(call->output, statement);
}

/* The text is needed only where the handle's cannot be found. */
static void note_prepared(struct source_call *call)
{
    struct sql_text text = source_text(source_item(call->values, TEXT));
    const struct value *handle = source_item(call->values, PREPARED);
    const struct value *rest = source_item(call->values, REST);
    const struct value *start = source_item(call->values, TEXT_ADDRESS);
    if (handle->kind != VALUE_ADDRESS || !handle->integer)
        return;
    if (rest->kind == VALUE_ADDRESS && start->kind == VALUE_ADDRESS &&
        rest->integer - start->integer <= text.size)
        text = (struct sql_text){text.bytes, rest->integer - start->integer, false};
    call->handle = handle->integer;
    source_close(call);
    session_prepare(source_session(call, SQL_SQLITE), 0, text);
}

static void leave(struct source_call *call)
{
    uint64_t code = source_number(&call->result);
    struct session *session = map_get(call->sessions, call->handle);
    if (call->role == SQL_ROLE_SQLITE_PREPARE) {
        (code == SQLITE_OK ? note_prepared : refuse)(call);
    } else if (call->role == SQL_ROLE_SQLITE_EXEC) {
        /* A compiler may have inlined its own call of sqlite3_prepare_v2. */
        if (code != SQLITE_OK && code != SQLITE_ABORT &&
            call->thread->failures == call->thread->failures_before_exec)
            refuse(call);
    } else if (call->role == SQL_ROLE_SQLITE_STEP && session && session->first) {
        statement_charge(call->output, session->first);
        session->first->is_settled = true;
        if (code != SQLITE_ROW && code != SQLITE_DONE)
            fail(call, session->first);
        if (code != SQLITE_ROW)
            session_end_first(session);
    }
}

const struct source source_sqlite = {enter, leave};
