/* Cuts a statement into tokens, by the quoting rules of its dialect. Any bytes will do. */
#pragma once

#include "sql/fold.h"

enum sql_token_kind {
    SQL_TOKEN_END,
    SQL_TOKEN_WORD,  /* a keyword or a name, quoted or not */
    SQL_TOKEN_VALUE, /* a literal or a placeholder */
    SQL_TOKEN_MARK,  /* one other character, or "::" */
};

struct sql_token {
    enum sql_token_kind kind;
    const char *text;
    size_t size;
    bool after_space; /* or after a comment */
};

struct sql_lexer {
    enum sql_dialect dialect;
    const char *at, *end;
};

struct sql_token sql_next_token(struct sql_lexer *lexer);

/* `words` are in upper case, each with a space before and after it. */
bool sql_token_is_among(const struct sql_token *token, const char *words);
