/* What a probe of --sql is for. A role fixes the values that its prototype captures, in the order
 * given here; those after "+" are captured at the return. A member of a library's own struct is an
 * address instead where its place is not known.
 *
 * Saved files hold these numbers, so they never change their meaning. */
#pragma once

enum sql_role {
    SQL_ROLE_NONE = 0,

    /* Sockets and TLS connections. `data` is bytes, or at any depth pairs of bytes and a length. */
    SQL_ROLE_SEND = 1,         /* handle, data, length + count */
    SQL_ROLE_WRITE = 2,        /* the same, where the handle may be a file's */
    SQL_ROLE_RECEIVE = 3,      /* handle + data, count, flags if there are any */
    SQL_ROLE_CLOSE = 4,        /* handle */
    SQL_ROLE_LIBRARY_SEND = 5, /* as SEND, by MySQL's client library, for its bound values */

    /* MySQL's client library. `state` is the error's number and message, the number of columns and
     * the server's status. */
    SQL_ROLE_MYSQL_QUERY = 16,        /* connection, text + state */
    SQL_ROLE_MYSQL_SEND = 17,         /* connection, text + state */
    SQL_ROLE_MYSQL_READ = 18,         /* connection + state */
    SQL_ROLE_MYSQL_STORE = 19,        /* connection + state */
    SQL_ROLE_MYSQL_USE = 20,          /* connection */
    SQL_ROLE_MYSQL_CLOSE = 21,        /* connection or statement */
    SQL_ROLE_MYSQL_POLL_QUERY = 22,   /* as QUERY, and called again while its result is 1 */
    SQL_ROLE_MYSQL_POLL_STORE = 23,   /* as STORE, likewise */
    SQL_ROLE_MYSQL_PREPARE = 24,      /* statement, text + state, without a status */
    SQL_ROLE_MYSQL_EXECUTE = 25,      /* statement, number of parameters + the same */
    SQL_ROLE_MYSQL_STORE_ROWS = 26,   /* statement + the same */
    SQL_ROLE_MYSQL_EXECUTE_TEXT = 27, /* statement, text + the same */

    /* libpq. `parameters` are the arrays of types, values, lengths, formats, and the values' first
     * bytes. A PGresult is its status, with its message as the last value. */
    SQL_ROLE_PQ_EXEC = 32,          /* connection, text, parameters if any + message */
    SQL_ROLE_PQ_EXEC_PREPARED = 33, /* connection, name, parameters + message */
    SQL_ROLE_PQ_PREPARE = 34,       /* connection, name, text, types + message */
    SQL_ROLE_PQ_SEND = 35,          /* these three as above, without the message */
    SQL_ROLE_PQ_SEND_PREPARED = 36,
    SQL_ROLE_PQ_SEND_PREPARE = 37,
    SQL_ROLE_PQ_SEND_OTHER = 38, /* connection */
    SQL_ROLE_PQ_RESULT = 39,     /* connection + message */
    SQL_ROLE_PQ_FINISH = 40,     /* connection */

    SQL_ROLE_SQLITE_STEP = 48,     /* statement, text, its present row or 0 */
    SQL_ROLE_SQLITE_RESET = 49,    /* statement */
    SQL_ROLE_SQLITE_FINALIZE = 50, /* statement */
    SQL_ROLE_SQLITE_BIND = 51,     /* statement, index, the value unless it is NULL */
    SQL_ROLE_SQLITE_CLEAR = 52,    /* statement */
    SQL_ROLE_SQLITE_PREPARE = 53,  /* database, text + statement, rest, the text's address */
    SQL_ROLE_SQLITE_EXEC = 54,     /* database, text */
};

/* Each source of statements has 16 numbers. */
enum sql_source {
    SQL_SOURCE_WIRE,
    SQL_SOURCE_MYSQL,
    SQL_SOURCE_PQ,
    SQL_SOURCE_SQLITE,
    SQL_SOURCES
};

static inline enum sql_source sql_role_source(enum sql_role role)
{
    return (enum sql_source)(role / 16);
}

/* Can a statement have the stack of such a call? */
static inline bool sql_role_begins_statement(enum sql_role role)
{
    return role == SQL_ROLE_SEND || role == SQL_ROLE_WRITE || role == SQL_ROLE_MYSQL_QUERY ||
           role == SQL_ROLE_MYSQL_SEND || role == SQL_ROLE_MYSQL_POLL_QUERY ||
           role == SQL_ROLE_MYSQL_PREPARE || role == SQL_ROLE_MYSQL_EXECUTE ||
           role == SQL_ROLE_MYSQL_EXECUTE_TEXT ||
           (role >= SQL_ROLE_PQ_EXEC && role <= SQL_ROLE_PQ_SEND_PREPARE) ||
           role == SQL_ROLE_SQLITE_STEP || role == SQL_ROLE_SQLITE_PREPARE ||
           role == SQL_ROLE_SQLITE_EXEC;
}
