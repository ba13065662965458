#include "sql/session.h"

/* Past these, the oldest statement is unfinished, and prepared ones show their names. */
enum { MAX_WAITING = 1 << 16, MAX_PREPARED_BYTES = 16 << 20 };

struct session *session_new(struct sql_output *output, enum sql_dialect dialect)
{
    struct session *session = NEW(struct session);
    session->output = output;
    session->dialect = dialect;
    return session;
}

static void prepared_free(struct prepared *prepared)
{
    buffer_free(&prepared->text);
    buffer_free(&prepared->types);
    free(prepared);
}

static void forget_all(struct session *session)
{
    MAP_EACH (entry, &session->prepared)
        prepared_free(entry->value);
    map_free(&session->prepared);
    session->prepared_bytes = 0;
}

void session_free(struct session *session, enum call_outcome outcome)
{
    session_abandon_all(session, outcome);
    forget_all(session);
    VECTOR_EACH (binding, &session->bindings)
        buffer_free(&binding->items);
    VECTOR_FREE(&session->bindings);
    buffer_free(&session->parameter_types);
    free(session);
}

void session_add(struct session *session, struct statement *statement)
{
    if (session->waiting == MAX_WAITING)
        statement_abandon(session->output, session_take(session), CALL_UNFINISHED);
    statement->next = NULL;
    *(session->first ? &session->last->next : &session->first) = statement;
    session->last = statement;
    session->waiting++;
}

struct statement *session_send(struct session *session, enum statement_kind kind,
                               struct sql_text text)
{
    struct statement *statement = statement_new(session->output, session->dialect, kind, text);
    session_add(session, statement);
    return statement;
}

struct statement *session_new_run(struct session *session, uint64_t key, struct sql_text name)
{
    struct prepared *prepared = map_get(&session->prepared, key);
    struct sql_text text = name.size ? name : sql_text_of("(unnamed)");
    if (prepared)
        text = (struct sql_text){prepared->text.bytes, prepared->text.size, prepared->text_is_cut};
    struct statement *statement =
        statement_new(session->output, session->dialect, STATEMENT_RUN, text);
    statement->text_is_name = !prepared;
    statement->name = key;
    if (prepared) {
        statement->call.start_ns -= MIN(prepared->uncharged_ns, statement->call.start_ns);
        prepared->uncharged_ns = 0;
    }
    return statement;
}

struct statement *session_take(struct session *session)
{
    struct statement *statement = session->first;
    session->first = statement->next;
    session->waiting--;
    return statement;
}

void session_end_first(struct session *session)
{
    statement_charge(session->output, session->first);
    statement_end(session->output, session_take(session));
}

void session_abandon_all(struct session *session, enum call_outcome outcome)
{
    while (session->first) {
        struct statement *statement = session_take(session);
        const struct statement *run = statement->next;
        if (statement->kind == STATEMENT_PREPARE && run && run->kind == STATEMENT_RUN &&
            !statement->failed)
            statement_free(statement); /* they were sent together */
        else
            statement_abandon(session->output, statement, outcome);
    }
}

void session_forget(struct session *session, uint64_t key)
{
    struct prepared *prepared = map_remove(&session->prepared, key);
    if (!prepared)
        return;
    session->prepared_bytes -= sizeof *prepared + prepared->text.size;
    prepared_free(prepared);
}

struct prepared *session_prepare(struct session *session, uint64_t key, struct sql_text text)
{
    session_forget(session, key);
    if (session->prepared_bytes > MAX_PREPARED_BYTES)
        forget_all(session);
    struct prepared *prepared = NEW(struct prepared);
    buffer_add(&prepared->text, text.bytes, text.size);
    prepared->text_is_cut = text.is_cut;
    session->prepared_bytes += sizeof *prepared + text.size;
    map_put(&session->prepared, key, prepared);
    return prepared;
}

void session_end_prepare(struct session *session)
{
    struct statement *statement = session->first;
    struct prepared *prepared = map_get(&session->prepared, statement->name);
    bool has_run = statement->next && statement->next->kind == STATEMENT_RUN;
    if (!statement->is_settled)
        statement_charge(session->output, statement);
    if (statement->failed)
        session_forget(session, statement->name);
    else if (prepared && !has_run)
        prepared->uncharged_ns = call_duration(&statement->call);
    statement_end(session->output, session_take(session));
}
