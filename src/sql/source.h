/* What the sources of statements share: sockets, and each client library. */
#pragma once

#include "sql/wire.h"

/* The entry to a call of a source, or its return. */
struct source_call {
    struct sql_output *output;
    struct map *sessions; /* of this source in this process, by handle */
    struct sql_thread *thread;
    const struct call *call;
    enum sql_role role;
    uint64_t handle;
    struct value_list values;
    struct value result;
    struct buffer *joined; /* room for the pieces of a vector */
};

struct sql_thread {
    struct map *mysql_sessions;
    uint64_t executing; /* the handle in its open mysql_stmt_execute, or 0 */
    uint64_t executed;  /* one whose rows it may be about to store, or 0 */
    uint64_t executed_clock_ns;
    uint64_t failures; /* of SQLite's statements */
    uint64_t failures_before_exec;
};

struct source {
    void (*enter)(struct source_call *call);
    void (*leave)(struct source_call *call); /* only if it has returned */
};

extern const struct source source_socket, source_mysql, source_libpq, source_sqlite;

/* What a call with these values sends. The pieces of a vector are put in `joined`. */
struct wire_data source_socket_data(struct value_list values, struct buffer *joined);

/* The thread will not store the rows of the statement that it has executed. */
void source_mysql_settle(struct sql_thread *thread);

/* The thread's client library is sending these bytes. */
void source_mysql_sends(struct sql_thread *thread, const uint8_t *bytes, size_t size);

/* A value, or the member in it if it is a struct of one; VALUE_UNKNOWN past the end. */
const struct value *source_item(struct value_list values, size_t index);

/* The items of an array or a struct; none for another value. */
struct value_list source_items(const struct value *value);

/* These give 0, or empty text with NULL bytes, for a value of another kind. */
uint64_t source_number(const struct value *value);
struct sql_text source_text(const struct value *value);

/* The session of the call's handle, which is made if need be. */
struct session *source_session(struct source_call *call, enum sql_dialect dialect);
void source_add_session(struct source_call *call, struct session *session);

/* Frees the session of the call's handle, if it has one. */
void source_close(struct source_call *call);
void source_close_all(struct map *sessions, enum call_outcome outcome);

/* Notes that the call is open, unless it is part of another one with the same handle: then false.
 */
bool source_enter_outer(struct source_call *call, struct session *session);

/* The session, if source_enter_outer() has accepted this call. */
struct session *source_leave_outer(struct source_call *call);
