/* Cuts prototype text into tokens. A lexer is a plain value: copy it to look ahead. */
#pragma once

#include "base/common.h"

#include <string.h>

/* Any other kind is the byte itself. */
enum {
    TOKEN_END = 256,
    TOKEN_NEWLINE, /* only outside parentheses and braces */
    TOKEN_WORD,
    TOKEN_NUMBER, /* a word that starts with a digit */
    TOKEN_QUOTED, /* with its quotes */
    TOKEN_ELLIPSIS,
    TOKEN_OPEN_COMMENT, /* one that is never closed, up to the end of its line */
};

struct token {
    int kind;
    unsigned line;
    const char *text, *line_start;
    size_t length;
};

struct lexer {
    struct token token;
    const char *at, *end, *line_start;
    const char *last_comment_end;
    unsigned line, parentheses, braces;
    bool line_has_token;
};

/* Stands at the first token. */
struct lexer lexer_over(const char *text, size_t size);
void lexer_next(struct lexer *lexer);

/* Goes to the token that ends the current line, without looking at the text before it. */
void lexer_skip_line(struct lexer *lexer);

/* Counts characters from 1. */
unsigned token_column(const struct token *token);

static inline bool token_is(const struct token *token, const char *word)
{
    if (token->kind != TOKEN_WORD)
        return false;
    size_t at = 0;
    while (at < token->length && token->text[at] == word[at])
        at++;
    return at == token->length && !word[at];
}

static inline bool token_starts_with(const struct token *token, const char *prefix)
{
    size_t length = strlen(prefix);
    return token->kind == TOKEN_WORD && token->length >= length &&
           !memcmp(token->text, prefix, length);
}

static inline bool token_ends_line(const struct token *token)
{
    return token->kind == TOKEN_NEWLINE || token->kind == TOKEN_END;
}
