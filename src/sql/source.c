#include "sql/source.h"

/* Of one kind in one process. Past this, all are forgotten. */
enum { MAX_SESSIONS = 1 << 17 };

const struct value *source_item(struct value_list values, size_t index)
{
    static const struct value unknown = {.kind = VALUE_UNKNOWN};
    const struct value *value = index < values.count ? &values.items[index] : &unknown;
    return value->kind == VALUE_STRUCT && value->count == 1 ? value->items : value;
}

struct value_list source_items(const struct value *value)
{
    bool has_items = value->kind == VALUE_ARRAY || value->kind == VALUE_STRUCT;
    return has_items ? (struct value_list){value->items, value->count} : (struct value_list){0};
}

uint64_t source_number(const struct value *value)
{
    return value->kind == VALUE_INTEGER ? value->integer : 0;
}

struct sql_text source_text(const struct value *value)
{
    if (value->kind != VALUE_BYTES)
        return (struct sql_text){0};
    return (struct sql_text){(const char *)value->bytes, value->size, value->truncated};
}

void source_add_session(struct source_call *call, struct session *session)
{
    if (call->sessions->count == MAX_SESSIONS)
        source_close_all(call->sessions, CALL_UNFINISHED);
    map_put(call->sessions, call->handle, session);
}

struct session *source_session(struct source_call *call, enum sql_dialect dialect)
{
    struct session *session = map_get(call->sessions, call->handle);
    if (!session)
        source_add_session(call, session = session_new(call->output, dialect));
    return session;
}

static void close_session(struct session *session, enum call_outcome outcome)
{
    (session->wire ? wire_close : session_free)(session, outcome);
}

void source_close(struct source_call *call)
{
    struct session *session = map_remove(call->sessions, call->handle);
    if (session)
        close_session(session, CALL_UNFINISHED);
}

void source_close_all(struct map *sessions, enum call_outcome outcome)
{
    MAP_EACH (entry, sessions)
        close_session(entry->value, outcome);
    map_free(sessions);
}

bool source_enter_outer(struct source_call *call, struct session *session)
{
    /* A call that a signal handler has jumped out of is no longer around this one. */
    for (const struct call *outer = call_link_follow(call->call->parent); outer;
         outer = call_link_follow(outer->parent))
        if (outer->serial == session->outer_call)
            return false;
    session->outer_call = call->call->serial;
    return true;
}

struct session *source_leave_outer(struct source_call *call)
{
    struct session *session = map_get(call->sessions, call->handle);
    return session && session->outer_call == call->call->serial ? session : NULL;
}
