/* A statement, from when it is sent to its result. To the next sink it is a call of `sql`. */
#pragma once

#include "capture/payload.h"
#include "decode/sink.h"
#include "sql/fold.h"

/* Where statements go, and what has brought them about. */
struct sql_output {
    struct sink *next;
    const struct decoded_probe *probes[SQL_DIALECTS];
    uint64_t *last_serial;
    bool folds;
    bool has_shown;

    const struct call *origin; /* the call that is being looked at; a new statement has its stack */
    uint64_t now_ns;
    uint64_t delay_ns; /* the tracer's share of that call, at its return */
    struct buffer scratch;
};

struct sql_text {
    const char *bytes;
    size_t size;
    bool is_cut;
};

/* Bound values, as the arguments of a format. All zeroes is empty. */
struct sql_values {
    struct buffer items;
    size_t count;
    bool has_more;
};

enum statement_kind {
    STATEMENT_RUN,
    STATEMENT_PREPARE, /* shown only if it fails or does not end */
    STATEMENT_SILENT,  /* a request that has a reply, but is no statement */
};

struct statement {
    struct call call;
    enum statement_kind kind;
    enum sql_dialect dialect;
    struct buffer text;
    bool text_is_cut;
    bool text_is_name; /* it was prepared before the trace */
    struct sql_values values;

    bool is_announced;
    bool is_settled; /* it has a result, and nothing more need come */
    bool failed;
    struct buffer error;
    uint64_t resumed_ns; /* the clock runs from here */

    /* For those who follow it. */
    uint64_t name; /* of its prepared statement or its portal */
    unsigned step;
    struct statement *next;

    struct buffer arguments, folded;
};

/* Fills `probes`. */
void sql_output_define(struct sql_output *output, struct catalog *catalog);

struct statement *statement_new(struct sql_output *output, enum sql_dialect dialect,
                                enum statement_kind kind, struct sql_text text);

/* Shows its beginning, if that has not been done. Its text and values must be complete. */
void statement_announce(struct sql_output *output, struct statement *statement);

/* The time since it was last resumed or charged is the statement's. */
void statement_charge(const struct sql_output *output, struct statement *statement);

/* Only the first message counts. */
void statement_fail(struct statement *statement, const char *message, size_t size);

/* These free it. The second is for one that nothing more will be heard of. */
void statement_end(struct sql_output *output, struct statement *statement);
void statement_abandon(struct sql_output *output, struct statement *statement,
                       enum call_outcome outcome);
void statement_free(struct statement *statement);

static inline struct sql_text statement_text(struct statement *statement)
{
    return (struct sql_text){buffer_text(&statement->text), statement->text.size,
                             statement->text_is_cut};
}

static inline struct sql_text sql_text_of(const char *string)
{
    return (struct sql_text){string, strlen(string), false};
}

void sql_values_add_unknown(struct sql_values *values);
void sql_values_add_null(struct sql_values *values);
void sql_values_add_integer(struct sql_values *values, uint64_t integer, bool is_signed);
void sql_values_add_real(struct sql_values *values, double real);
void sql_values_add_text(struct sql_values *values, struct sql_text text);

/* Adds all of `more`. */
void sql_values_add_all(struct sql_values *values, const struct sql_values *more);
