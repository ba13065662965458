#include "proto/lexer.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '$';
}

static inline bool sees(const struct lexer *lexer, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(lexer->end - lexer->at) >= length && !memcmp(lexer->at, text, length);
}

static const char *end_of_line(const struct lexer *lexer)
{
    const char *end = memchr(lexer->at, '\n', lexer->end - lexer->at);
    return end ? end : lexer->end;
}

static void pass_newline(struct lexer *lexer)
{
    lexer->line++;
    lexer->line_start = ++lexer->at;
    lexer->line_has_token = false;
}

static void skip_block_comment(struct lexer *lexer)
{
    for (lexer->at += 2; !sees(lexer, "*/");)
        if (*lexer->at == '\n')
            pass_newline(lexer);
        else
            lexer->at++;
    lexer->at += 2;
}

/* Only after these does a backslash join lines, so a comment may end in one. */
static bool skip_directive_name(struct lexer *lexer)
{
    if (*lexer->at != '#')
        return false;
    do
        lexer->at++;
    while (sees(lexer, " "));
    return sees(lexer, "define ") || sees(lexer, "if defined") || sees(lexer, "if (") ||
           sees(lexer, "if !") || sees(lexer, "elif ");
}

static void skip_line_comment(struct lexer *lexer)
{
    bool is_macro = skip_directive_name(lexer);
    lexer->at = end_of_line(lexer);
    while (is_macro && lexer->at < lexer->end && lexer->at[-1] == '\\') {
        pass_newline(lexer);
        lexer->at = end_of_line(lexer);
    }
}

static bool sees_line_comment(const struct lexer *lexer)
{
    if (*lexer->at == ';')
        return !lexer->line_has_token || (lexer->parentheses && !lexer->braces);
    return *lexer->at == '#' || sees(lexer, "//");
}

/* Blanks, among them the invisible characters that come with text copied from a web page. */
static size_t blank_length(const struct lexer *lexer)
{
    char c = *lexer->at;
    if (c == ' ' || c == '\t' || c == '\r' || c == '\f' || c == '\v' || c == '\x1a')
        return 1;
    if (!(c & 0x80))
        return 0;
    if (sees(lexer, "\u00a0"))
        return 2;
    bool is_blank = sees(lexer, "\ufeff") || sees(lexer, "\u200b") || sees(lexer, "\u202f") ||
                    sees(lexer, "\u2009") || sees(lexer, "\u3000");
    return is_blank ? 3 : 0;
}

static void skip_blanks(struct lexer *lexer)
{
    while (lexer->at < lexer->end && !is_letter(*lexer->at)) {
        size_t blank = blank_length(lexer);
        if (blank)
            lexer->at += blank;
        else if (*lexer->at == '\n' && (lexer->parentheses || lexer->braces))
            pass_newline(lexer);
        else if (sees_line_comment(lexer))
            skip_line_comment(lexer);
        else if (sees(lexer, "/*") && lexer->last_comment_end >= lexer->at + 2)
            skip_block_comment(lexer);
        else
            return;
    }
}

static bool continues_word(const char *at, const char *end)
{
    static const bool is_in_word[256] = {['a' ... 'z'] = true, ['A' ... 'Z'] = true,
                                         ['0' ... '9'] = true, ['_'] = true,
                                         ['$'] = true,         [':'] = true};
    return is_in_word[(unsigned char)*at] || (*at == '.' && (at + 1 == end || at[1] != '.'));
}

static int read_word(struct lexer *lexer)
{
    const char *at = lexer->at;
    int kind = is_digit(*at) ? TOKEN_NUMBER : TOKEN_WORD;
    while (at < lexer->end && continues_word(at, lexer->end))
        at++;
    lexer->at = at;
    return kind;
}

static int read_quoted(struct lexer *lexer)
{
    const char *close = ++lexer->at;
    while (close < lexer->end && *close != '"' && *close != '\n')
        close++;
    if (close == lexer->end || *close != '"')
        return '"';
    lexer->at = close + 1;
    return TOKEN_QUOTED;
}

static int read_mark(struct lexer *lexer)
{
    unsigned char mark = *lexer->at++;
    lexer->parentheses += (mark == '(') - (mark == ')' && lexer->parentheses);
    lexer->braces += (mark == '{') - (mark == '}' && lexer->braces);
    return mark;
}

static int read_token(struct lexer *lexer)
{
    if (lexer->at == lexer->end)
        return TOKEN_END;
    if (*lexer->at == '\n') {
        pass_newline(lexer);
        return TOKEN_NEWLINE;
    }
    lexer->line_has_token = true;
    if (is_letter(*lexer->at) || is_digit(*lexer->at))
        return read_word(lexer);
    if (*lexer->at == '"')
        return read_quoted(lexer);
    if (sees(lexer, "...")) {
        lexer->at += 3;
        return TOKEN_ELLIPSIS;
    }
    if (sees(lexer, "/*")) {
        lexer->at = end_of_line(lexer);
        return TOKEN_OPEN_COMMENT;
    }
    return read_mark(lexer);
}

void lexer_next(struct lexer *lexer)
{
    skip_blanks(lexer);
    struct token token = {.line = lexer->line, .text = lexer->at, .line_start = lexer->line_start};
    token.kind = read_token(lexer);
    token.length = lexer->at - token.text;
    lexer->token = token;
}

struct lexer lexer_over(const char *text, size_t size)
{
    struct lexer lexer = {
        .at = text, .end = text + size, .line_start = text, .last_comment_end = text, .line = 1};
    for (const char *at = text; (at = memmem(at, lexer.end - at, "*/", 2)); at += 2)
        lexer.last_comment_end = at;
    lexer_next(&lexer);
    return lexer;
}

void lexer_skip_line(struct lexer *lexer)
{
    lexer->parentheses = lexer->braces = 0;
    if (token_ends_line(&lexer->token))
        return;
    lexer->at = end_of_line(lexer);
    lexer_next(lexer);
}

unsigned token_column(const struct token *token)
{
    unsigned column = 1;
    for (const char *at = token->line_start; at < token->text; at++)
        column += (*at & 0xc0) != 0x80;
    return column;
}
