/* The client libraries of MySQL and MariaDB. MariaDB's functions that do not block, such as
 * mysql_real_query_start, run the blocking ones on a stack of their own, and need nothing more. */
#include "base/clock.h"
#include "sql/source.h"

#include <inttypes.h>
#include <stdio.h>

enum { TEXT = 1, PARAMETER_COUNT = 1, NET_ASYNC_NOT_READY = 1, NET_ASYNC_ERROR = 2 };
enum { SERVER_MORE_RESULTS_EXISTS = 0x08 };

/* The values that come at a return. */
enum { ERROR_NUMBER, ERROR_MESSAGE, COLUMNS, STATUS };

/* What a statement waits for. */
enum step { RESULT, ROWS, POLL };

static const struct value *state_of(const struct source_call *call, size_t index)
{
    bool has_only_handle =
        call->role == SQL_ROLE_MYSQL_READ || call->role == SQL_ROLE_MYSQL_STORE ||
        call->role == SQL_ROLE_MYSQL_POLL_STORE || call->role == SQL_ROLE_MYSQL_STORE_ROWS;
    return source_item(call->values, (has_only_handle ? 1 : 2) + index);
}

void source_mysql_settle(struct sql_thread *thread)
{
    struct session *session = map_get(thread->mysql_sessions, thread->executed);
    if (thread->executed && session && session->first && session->first->is_settled)
        session_abandon_all(session, CALL_UNFINISHED);
    thread->executed = 0;
}

void source_mysql_sends(struct sql_thread *thread, const uint8_t *bytes, size_t size)
{
    struct session *session = map_get(thread->mysql_sessions, thread->executing);
    struct statement *statement = session && thread->executing ? session->first : NULL;
    if (!statement || statement->is_announced)
        return;
    struct prepared parameters = {.parameter_count = session->parameter_count,
                                  .types = session->parameter_types};
    wire_mysql_parameters((struct wire_data){bytes, size, 0}, &parameters, &statement->values);
    session->parameter_types = parameters.types;
    if (statement->values.count)
        statement_announce(session->output, statement);
}

static void execute(struct source_call *call, struct session *session)
{
    char name[sizeof "statement 0x" + 16];
    snprintf(name, sizeof name, "statement 0x%" PRIx64, call->handle);
    session_add(session, session_new_run(session, 0, sql_text_of(name)));
    session->parameter_count = source_number(source_item(call->values, PARAMETER_COUNT));
    call->thread->executing = call->handle;
    if (!session->parameter_count)
        statement_announce(call->output, session->last);
}

static void send_text(struct source_call *call, struct session *session)
{
    struct sql_text text = source_text(source_item(call->values, TEXT));
    bool prepares = call->role == SQL_ROLE_MYSQL_PREPARE;
    session_send(session, prepares ? STATEMENT_PREPARE : STATEMENT_RUN, text);
    if (prepares || call->role == SQL_ROLE_MYSQL_EXECUTE_TEXT)
        session_prepare(session, 0, text);
    if (!prepares)
        statement_announce(call->output, session->last);
}

static bool begins_statement(const struct source_call *call, const struct session *session)
{
    switch (call->role) {
    case SQL_ROLE_MYSQL_POLL_QUERY:
        return !session->first || session->first->step != POLL;
    case SQL_ROLE_MYSQL_QUERY:
    case SQL_ROLE_MYSQL_SEND:
    case SQL_ROLE_MYSQL_PREPARE:
    case SQL_ROLE_MYSQL_EXECUTE:
    case SQL_ROLE_MYSQL_EXECUTE_TEXT:
        return true;
    default:
        return false;
    }
}

static void enter(struct source_call *call)
{
    if (call->role == SQL_ROLE_MYSQL_STORE_ROWS && call->thread->executed == call->handle)
        call->thread->executed = 0;
    source_mysql_settle(call->thread);
    struct session *session = source_session(call, SQL_MYSQL);
    if (!source_enter_outer(call, session))
        return;
    if (call->role == SQL_ROLE_MYSQL_CLOSE) {
        source_close(call);
    } else if (call->role == SQL_ROLE_MYSQL_USE) {
        if (session->first && session->first->is_settled)
            statement_end(call->output, session_take(session));
    } else if (begins_statement(call, session)) {
        /* Only mysql_send_query may be called again before the result has been read. */
        if (call->role != SQL_ROLE_MYSQL_SEND || (session->first && session->first->is_settled))
            session_abandon_all(session, CALL_UNFINISHED);
        (call->role == SQL_ROLE_MYSQL_EXECUTE ? execute : send_text)(call, session);
    } else if (session->first) {
        session->first->resumed_ns =
            session->first->is_settled ? call->output->now_ns : session->first->resumed_ns;
        session->first->is_settled = false;
    }
}

static bool has_failed(const struct source_call *call)
{
    int32_t result = (int32_t)source_number(&call->result);
    if (call->role == SQL_ROLE_MYSQL_POLL_QUERY || call->role == SQL_ROLE_MYSQL_POLL_STORE)
        return result == NET_ASYNC_ERROR || source_number(state_of(call, ERROR_NUMBER));
    if (call->role == SQL_ROLE_MYSQL_STORE)
        return !call->result.integer && source_number(state_of(call, ERROR_NUMBER));
    /* mysql_read_query_result returns a byte, and mysql_next_result -1 if there is none. */
    return call->role == SQL_ROLE_MYSQL_READ ? result > 0 : result != 0;
}

static bool expects_more(const struct source_call *call)
{
    bool has_stored = call->role == SQL_ROLE_MYSQL_STORE ||
                      call->role == SQL_ROLE_MYSQL_POLL_STORE ||
                      call->role == SQL_ROLE_MYSQL_STORE_ROWS;
    return (!has_stored && source_number(state_of(call, COLUMNS))) ||
           source_number(state_of(call, STATUS)) & SERVER_MORE_RESULTS_EXISTS;
}

static void leave(struct source_call *call)
{
    struct session *session = source_leave_outer(call);
    struct statement *statement = session ? session->first : NULL;
    if (!statement)
        return;
    call->thread->executing = 0;
    bool polls = call->role == SQL_ROLE_MYSQL_POLL_QUERY || call->role == SQL_ROLE_MYSQL_POLL_STORE;
    if (polls && source_number(&call->result) == NET_ASYNC_NOT_READY) {
        statement->step = call->role == SQL_ROLE_MYSQL_POLL_QUERY ? POLL : ROWS;
        return;
    }
    bool failed = has_failed(call);
    if (call->role == SQL_ROLE_MYSQL_SEND && !failed)
        return;
    statement_charge(call->output, statement);
    statement->is_settled = true;
    statement->step = ROWS;
    if (failed) {
        struct sql_text message = source_text(state_of(call, ERROR_MESSAGE));
        statement_fail(statement, message.bytes, message.size);
    }

    if (statement->kind == STATEMENT_PREPARE) {
        session_end_prepare(session);
    } else if (failed || !expects_more(call)) {
        session_end_first(session);
    } else if (call->role == SQL_ROLE_MYSQL_EXECUTE || call->role == SQL_ROLE_MYSQL_EXECUTE_TEXT) {
        call->thread->executed = call->handle;
        call->thread->executed_clock_ns = clock_now_ns();
    }
}

const struct source source_mysql = {enter, leave};
