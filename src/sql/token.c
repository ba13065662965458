#include "sql/token.h"

enum { MAX_KEYWORD = 16, MAX_DOLLAR_TAG = 64 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || (c & 0x80);
}

static bool is_space(char c)
{
    return (unsigned char)c <= ' ';
}

/* NUL past the end. */
static char peek(const struct sql_lexer *lexer, size_t ahead)
{
    return *(ahead < (size_t)(lexer->end - lexer->at) ? lexer->at + ahead : "");
}

static bool sees(const struct sql_lexer *lexer, const char pair[2])
{
    return peek(lexer, 0) == pair[0] && peek(lexer, 1) == pair[1];
}

/* Only PostgreSQL's nest. */
static void skip_block_comment(struct sql_lexer *lexer)
{
    size_t depth = 0;
    do {
        bool opens = sees(lexer, "/*") && (!depth || lexer->dialect == SQL_POSTGRESQL);
        bool closes = sees(lexer, "*/");
        depth = depth + opens - closes;
        lexer->at += opens || closes ? 2 : 1;
    } while (depth && lexer->at < lexer->end);
}

static bool sees_line_comment(const struct sql_lexer *lexer)
{
    if (lexer->dialect != SQL_MYSQL)
        return sees(lexer, "--");
    return peek(lexer, 0) == '#' || (sees(lexer, "--") && is_space(peek(lexer, 2)));
}

/* MySQL runs what is in a comment that begins with '!'. */
static bool sees_block_comment(const struct sql_lexer *lexer)
{
    return sees(lexer, "/*") && !(lexer->dialect == SQL_MYSQL && peek(lexer, 2) == '!');
}

static void skip_space(struct sql_lexer *lexer)
{
    while (lexer->at < lexer->end) {
        if (is_space(*lexer->at)) {
            lexer->at++;
        } else if (sees_line_comment(lexer)) {
            const char *end = memchr(lexer->at, '\n', lexer->end - lexer->at);
            lexer->at = end ? end : lexer->end;
        } else if (sees_block_comment(lexer)) {
            skip_block_comment(lexer);
        } else {
            return;
        }
    }
}

static void skip_quoted(struct sql_lexer *lexer, char close, bool has_escapes)
{
    for (lexer->at++; lexer->at < lexer->end;) {
        char c = *lexer->at++;
        if (c == close && peek(lexer, 0) != close)
            return;
        if ((c == close || (c == '\\' && has_escapes)) && lexer->at < lexer->end)
            lexer->at++;
    }
}

static void skip_word(struct sql_lexer *lexer)
{
    while (is_letter(peek(lexer, 0)) || is_digit(peek(lexer, 0)) || peek(lexer, 0) == '$')
        lexer->at++;
}

static void skip_digits(struct sql_lexer *lexer)
{
    while (is_digit(peek(lexer, 0)) || (peek(lexer, 0) == '_' && is_digit(peek(lexer, 1))))
        lexer->at++;
}

/* A name may begin with digits in MySQL. */
static enum sql_token_kind read_number(struct sql_lexer *lexer)
{
    char base = (char)(peek(lexer, 1) | 0x20);
    if (*lexer->at == '0' && (base == 'x' || base == 'b' || base == 'o')) {
        skip_word(lexer);
        return SQL_TOKEN_VALUE;
    }
    skip_digits(lexer);
    if (peek(lexer, 0) == '.') {
        lexer->at++;
        skip_digits(lexer);
    }
    size_t sign = peek(lexer, 1) == '+' || peek(lexer, 1) == '-';
    if ((peek(lexer, 0) | 0x20) == 'e' && is_digit(peek(lexer, 1 + sign))) {
        lexer->at += 1 + sign;
        skip_digits(lexer);
    }
    if (!is_letter(peek(lexer, 0)))
        return SQL_TOKEN_VALUE;
    skip_word(lexer);
    return SQL_TOKEN_WORD;
}

/* $tag$text$tag$ */
static bool read_dollar_quoted(struct sql_lexer *lexer)
{
    size_t size = 1;
    while (size < MAX_DOLLAR_TAG &&
           (is_letter(peek(lexer, size)) || (size > 1 && is_digit(peek(lexer, size)))))
        size++;
    if (peek(lexer, size++) != '$')
        return false;
    const char *close = memmem(lexer->at + size, lexer->end - lexer->at - size, lexer->at, size);
    lexer->at = close ? close + size : lexer->end;
    return true;
}

static bool sees_placeholder(const struct sql_lexer *lexer)
{
    char first = *lexer->at, second = peek(lexer, 1);
    if (lexer->dialect == SQL_POSTGRESQL)
        return first == '$' && is_digit(second);
    bool is_named = lexer->dialect == SQL_SQLITE && (is_letter(second) || is_digit(second));
    return first == '?' || (is_named && (first == ':' || first == '@' || first == '$'));
}

/* A word, or a string with a prefix: x'00', E'\n', _binary'a'. */
static enum sql_token_kind read_word(struct sql_lexer *lexer)
{
    const char *start = lexer->at;
    skip_word(lexer);
    bool is_mysql = lexer->dialect == SQL_MYSQL;
    bool is_prefix =
        lexer->at == start + 1 ? strchr("bBeEnNxX", *start) != NULL : is_mysql && *start == '_';
    if (!is_prefix || peek(lexer, 0) != '\'')
        return SQL_TOKEN_WORD;
    skip_quoted(lexer, '\'', is_mysql || (*start | 0x20) == 'e');
    return SQL_TOKEN_VALUE;
}

static enum sql_token_kind read_token(struct sql_lexer *lexer)
{
    bool is_mysql = lexer->dialect == SQL_MYSQL;
    char c = *lexer->at;
    if (is_letter(c))
        return read_word(lexer);
    if (is_digit(c) || (c == '.' && is_digit(peek(lexer, 1))))
        return read_number(lexer);
    if (c == '\'' || (c == '"' && is_mysql)) {
        skip_quoted(lexer, c, is_mysql);
        return SQL_TOKEN_VALUE;
    }
    if (c == '"' || c == '`' || (c == '[' && lexer->dialect == SQL_SQLITE)) {
        skip_quoted(lexer, *(c == '[' ? "]" : &c), false);
        return SQL_TOKEN_WORD;
    }
    if (sees_placeholder(lexer)) {
        lexer->at++;
        (c == '?' ? skip_digits : skip_word)(lexer);
        return SQL_TOKEN_VALUE;
    }
    if (c == '$' && lexer->dialect == SQL_POSTGRESQL && read_dollar_quoted(lexer))
        return SQL_TOKEN_VALUE;
    lexer->at += sees(lexer, "::") ? 2 : 1;
    return SQL_TOKEN_MARK;
}

struct sql_token sql_next_token(struct sql_lexer *lexer)
{
    const char *before = lexer->at;
    skip_space(lexer);
    struct sql_token token = {SQL_TOKEN_END, lexer->at, 0, lexer->at != before};
    if (lexer->at < lexer->end) {
        token.kind = read_token(lexer);
        token.size = lexer->at - token.text;
    }
    return token;
}

bool sql_token_is_among(const struct sql_token *token, const char *words)
{
    char word[MAX_KEYWORD + 3] = " ";
    if (token->kind != SQL_TOKEN_WORD || token->size > MAX_KEYWORD)
        return false;
    for (size_t i = 0; i < token->size; i++) {
        word[i + 1] = (char)(token->text[i] & ~0x20);
        if (word[i + 1] < 'A' || word[i + 1] > 'Z')
            return false;
    }
    word[token->size + 1] = ' ';
    return strstr(words, word);
}
