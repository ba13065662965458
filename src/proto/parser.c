#include "proto/parser.h"

enum { MAX_MESSAGES = 100, MAX_LOOK_BACK = 4096 };

void *parser_fail(struct parser *parser, const struct token *at, const char *format, ...)
{
    if (parser->fault)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    parser->fault = alloc_vformat(format, arguments);
    va_end(arguments);
    parser->fault_at = *at;
    return NULL;
}

void *parser_expected(struct parser *parser, const char *what)
{
    const struct token *at = &parser->lexer.token;
    if (token_ends_line(at))
        return parser_fail(parser, at, "expected %s before the end of the line", what);
    if (at->kind == TOKEN_OPEN_COMMENT)
        return parser_fail(parser, at, "this comment is never closed; add */");
    if (at->kind == TOKEN_QUOTED)
        return parser_fail(parser, at, "expected %s, not quoted text", what);
    if (at->kind < ' ' || (at->kind > '~' && at->kind < TOKEN_END))
        return parser_fail(parser, at, "expected %s, not the byte 0x%02x; write plain ASCII here",
                           what, at->kind);
    return parser_fail(parser, at, "expected %s, not '%.*s'", what, TOKEN_TEXT(at));
}

void parser_say(struct parser *parser, const struct token *at, const char *severity,
                const char *message)
{
    const struct item_source *source = parser->source;
    if (!source->reporter || parser->message_count > MAX_MESSAGES)
        return;
    if (parser->message_count++ == MAX_MESSAGES)
        message = "further messages about this file are left out";
    report(source->reporter, "%s:%u:%u: %s: %s", source->name, at->line, token_column(at), severity,
           message);
}

struct token parser_take(struct parser *parser)
{
    struct token token = parser->lexer.token;
    lexer_next(&parser->lexer);
    return token;
}

struct token parser_peek(const struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    lexer_next(&ahead);
    return ahead.token;
}

bool parser_accept(struct parser *parser, int kind)
{
    if (parser->lexer.token.kind != kind)
        return false;
    lexer_next(&parser->lexer);
    return true;
}

bool parser_accept_word(struct parser *parser, const char *word)
{
    return token_is(&parser->lexer.token, word) && parser_accept(parser, TOKEN_WORD);
}

bool parser_expect(struct parser *parser, char mark)
{
    if (parser_accept(parser, mark))
        return true;
    parser_expected(parser, (char[]){'\'', mark, '\'', '\0'});
    return false;
}

bool parser_descend(struct parser *parser)
{
    if (parser->depth >= TYPE_MAX_DEPTH) {
        parser_fail(parser, &parser->lexer.token, "this is nested more than %d deep",
                    TYPE_MAX_DEPTH);
        return false;
    }
    parser->depth++;
    return true;
}

bool parser_skip_group(struct parser *parser, char open, char close)
{
    enum { MAX_LINES = 100 };
    const struct token *token = &parser->lexer.token;
    unsigned depth = 0, last_line = token->line + MAX_LINES;
    do {
        if (token_ends_line(token) || token->line > last_line) {
            parser_fail(parser, token, "expected '%c'", close);
            return false;
        }
        depth += (token->kind == open) - (token->kind == close);
        lexer_next(&parser->lexer);
    } while (depth);
    return true;
}

static unsigned digit_value(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : 16;
}

static bool read_digits(const char *at, const char *end, unsigned base, uint64_t *number)
{
    *number = 0;
    if (at == end)
        return false;
    for (; at < end; at++)
        if (digit_value(*at) >= base || __builtin_mul_overflow(*number, base, number) ||
            __builtin_add_overflow(*number, digit_value(*at), number))
            return false;
    return true;
}

bool token_is_numbered(const struct token *token, const char *prefix, uint64_t *number)
{
    return token_starts_with(token, prefix) &&
           read_digits(token->text + strlen(prefix), token->text + token->length, 10, number);
}

bool parser_argument(struct parser *parser, uint32_t *index)
{
    uint64_t number;
    if (!token_is_numbered(&parser->lexer.token, "arg", &number) || !number ||
        number > PROTOTYPE_MAX_PARAMETERS) {
        parser_expected(parser, "an argument from arg1 to arg64");
        return false;
    }
    *index = number - 1;
    parser->last_reference = parser_take(parser);
    return true;
}

const char *parser_name(struct parser *parser, const struct token *name)
{
    size_t skipped = name->length > 2 && token_starts_with(name, "__") ? 2 : 0;
    return name->length
               ? arena_substring(parser->maker->arena, name->text + skipped, name->length - skipped)
               : NULL;
}

static bool parse_literal(struct parser *parser, uint64_t *value)
{
    struct token token = parser_take(parser);
    const char *at = token.text, *end = at + token.length;
    while ((end[-1] | 0x20) == 'u' || (end[-1] | 0x20) == 'l')
        end--;
    unsigned base = *at == '0' ? 8 : 10;
    if (base == 8 && end - at > 2 && ((at[1] | 0x20) == 'x' || (at[1] | 0x20) == 'b')) {
        base = (at[1] | 0x20) == 'x' ? 16 : 2;
        at += 2;
    }
    if (read_digits(at, end, base, value))
        return true;
    parser_fail(parser, &token, "'%.*s' is not %s integer of at most 64 bits", TOKEN_TEXT(&token),
                base == 8 ? "an octal" : "an");
    return false;
}

static bool accept_earlier(struct parser *parser, const constant_list *earlier, uint64_t *value)
{
    size_t count = earlier && parser->lexer.token.kind == TOKEN_WORD ? earlier->count : 0;
    for (size_t at = count; at-- && count - at <= MAX_LOOK_BACK;)
        if (parser_accept_word(parser, earlier->items[at].name)) {
            *value = earlier->items[at].value;
            return true;
        }
    return false;
}

static bool parse_operand(struct parser *parser, const constant_list *earlier, uint64_t *value)
{
    int kind = parser->lexer.token.kind;
    if (kind == TOKEN_NUMBER)
        return parse_literal(parser, value);
    if (accept_earlier(parser, earlier, value))
        return true;
    if (kind != '-' && kind != '+' && kind != '~' && kind != '(') {
        parser_expected(parser, "an integer");
        return false;
    }
    if (!parser_descend(parser))
        return false;
    parser_take(parser);
    bool parsed = kind == '(' ? parser_integer(parser, earlier, value) && parser_expect(parser, ')')
                              : parse_operand(parser, earlier, value);
    parser->depth--;
    if (parsed)
        *value = kind == '-' ? -*value : kind == '~' ? ~*value : *value;
    return parsed;
}

/* C's operators, from the one that binds least. '<' stands for "<<". */
static int precedence(int kind)
{
    return kind == '|' ? 1 : kind == '<' ? 2 : kind == '+' || kind == '-' ? 3 : kind == '*' ? 4 : 0;
}

static uint64_t apply(int kind, uint64_t left, uint64_t right)
{
    switch (kind) {
    case '|':
        return left | right;
    case '<':
        return right < 64 ? left << right : 0;
    case '+':
        return left + right;
    case '-':
        return left - right;
    default:
        return left * right;
    }
}

static bool parse_operation(struct parser *parser, const constant_list *earlier, int above,
                            uint64_t *value)
{
    if (!parse_operand(parser, earlier, value))
        return false;
    while (precedence(parser->lexer.token.kind) > above) {
        int kind = parser_take(parser).kind;
        uint64_t right = 0;
        if ((kind == '<' && !parser_expect(parser, '<')) ||
            !parse_operation(parser, earlier, precedence(kind), &right))
            return false;
        *value = apply(kind, *value, right);
    }
    return true;
}

bool parser_integer(struct parser *parser, const constant_list *earlier, uint64_t *value)
{
    return parse_operation(parser, earlier, 0, value);
}
