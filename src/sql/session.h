/* What is known of one handle of a client library, or of one socket: the statements that wait for
 * their results, oldest first, and those that have been prepared. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "sql/statement.h"

struct prepared {
    struct buffer text;
    bool text_is_cut;
    uint64_t uncharged_ns; /* the time that preparing took, until the first run */
    size_t parameter_count;
    struct buffer types; /* of the parameters, in the dialect's own form */
};

struct session {
    struct sql_output *output;
    enum sql_dialect dialect;
    struct statement *first, *last;
    size_t waiting;
    struct map prepared; /* by name */
    size_t prepared_bytes;

    /* For a client library. */
    uint64_t outer_call;                /* the serial of the call that others are part of, or 0 */
    VECTOR(struct sql_values) bindings; /* one value each, or none */
    size_t parameter_count;
    struct buffer parameter_types;

    struct wire *wire; /* for a socket */
};

struct session *session_new(struct sql_output *output, enum sql_dialect dialect);

/* Abandons the waiting statements. Its `wire` must be gone. */
void session_free(struct session *session, enum call_outcome outcome);

/* A run of a prepared statement, which has `name` for its text if the session has not seen that. */
struct statement *session_new_run(struct session *session, uint64_t key, struct sql_text name);

/* These add a statement to those that wait. */
struct statement *session_send(struct session *session, enum statement_kind kind,
                               struct sql_text text);
void session_add(struct session *session, struct statement *statement);

/* Takes the oldest, which must be there. */
struct statement *session_take(struct session *session);

/* Charges and ends the oldest. */
void session_end_first(struct session *session);

void session_abandon_all(struct session *session, enum call_outcome outcome);

struct prepared *session_prepare(struct session *session, uint64_t key, struct sql_text text);
void session_forget(struct session *session, uint64_t key);

/* The oldest statement, a STATEMENT_PREPARE, has its reply. Its time goes to its first run. */
void session_end_prepare(struct session *session);

static inline uint64_t session_key(struct sql_text name)
{
    return hash_bytes(name.bytes, name.size);
}
