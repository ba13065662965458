/* filter = ["-" | "!" | "+"] rule { ("+" | "-" | ",") rule }
 * rule   = [symbol] ["@" library]
 *
 * Most of the work is to tell a sign from the same character inside a name. */
#include "base/regex_cost.h"
#include "filter/rule.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

enum { MAX_RULES = 16384, MAX_QUOTED = 80 };

struct parser {
    const char *text, *at;
    filter_rule_list *rules;
};

static bool is_separator(char c)
{
    return c == '+' || c == '-' || c == ',';
}

static bool ends_rule(const char *at)
{
    at += strspn(at, " ");
    return !*at || is_separator(*at);
}

/* Takes `cause`. */
static struct error *fail(const struct parser *parser, const char *where, struct error *cause)
{
    size_t column = 1;
    for (const char *at = parser->text; at < where; at++)
        column += (*at & 0xc0) != 0x80;
    return error_wrap(cause, "bad filter '%.*s%s', column %zu", MAX_QUOTED, parser->text,
                      strlen(parser->text) > MAX_QUOTED ? "..." : "", column);
}

static struct error *compile(const struct parser *parser, struct pattern *pattern,
                             const char *start, const char *end, bool is_regex)
{
    while (!is_regex && end > start && end[-1] == ' ' && (end - start < 2 || end[-2] != '\\'))
        end--;
    size_t fault;
    struct error *error = pattern_compile(pattern, start, end - start, is_regex, &fault);
    return error ? fail(parser, start + fault, error) : NULL;
}

/* The length of the character, escape or bracket expression at `at`. */
static size_t unit_length(const char *at, bool in_regex)
{
    if (at[0] == '\\' && at[1])
        return 2;
    size_t length = at[0] == '[' ? regex_bracket_length(at, in_regex) : 0;
    return MAX(length, 1);
}

/* The first of `stops` in a regular expression, or the end of the text. */
static const char *regex_end(const char *at, const char *stops)
{
    while (!strchr(stops, *at))
        at += unit_length(at, true);
    return at;
}

/* The length of the C++ operator name at `at`, or 0. */
static size_t operator_length(const char *start, const char *at)
{
    static const char *const signs[] = {"->", "++", "--", "<=>", "<<", ">>",
                                        "[]", "+",  "-",  ",",   "<",  ">"};
    size_t length = strlen("operator");
    if (strncmp(at, "operator", length) != 0 ||
        (at > start && (isalnum((unsigned char)at[-1]) || at[-1] == '_')))
        return 0;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strncmp(at + length, signs[i], strlen(signs[i])) == 0)
            return length + strlen(signs[i]);
    return 0;
}

/* The length of the parameter or template list at `at`, or 0 if there is none that is closed. */
static size_t list_length(const char *at)
{
    if (*at != '(' && *at != '<')
        return 0;
    char open = *at, close = open == '(' ? ')' : '>';
    size_t depth = 0;
    for (size_t i = 0; at[i] && at[i] != '@' && i < PATTERN_MAX_LENGTH; i++) {
        if ((at[i] == '\\' && at[i + 1]) || (at[i] == '-' && at[i + 1] == '>'))
            i++;
        else if (at[i] == open)
            depth++;
        else if (at[i] == close && --depth == 0)
            return i + 1;
    }
    return 0;
}

static const char *symbol_end(const char *start)
{
    const char *at = start;
    while (*at && *at != '@' && !is_separator(*at) && at - start <= PATTERN_MAX_LENGTH) {
        size_t length = operator_length(start, at);
        if (!length)
            length = list_length(at);
        at += length ? length : unit_length(at, false);
    }
    return at;
}

static bool is_so_suffix(const char *at)
{
    return strncmp(at, ".so", 3) == 0 && !isalnum((unsigned char)at[3]) && at[3] != '_';
}

/* Whether the sign at `sign` is part of a file's name, as in libstdc++*, libglib-2*,
 * ld-linux.so.2 or /usr/lib/x86_64-linux-gnu/libc.so.6. */
static bool continues_library(const char *start, const char *sign)
{
    if (*sign == ',' || sign == start)
        return false;
    if (isdigit((unsigned char)sign[1]) || (*sign == '+' && (sign[1] == '+' || sign[-1] == '+')))
        return true;
    bool is_path = memchr(start, '/', sign - start);
    bool is_complete = memmem(start, sign - start, ".so", 3);
    for (const char *at = sign; *at && !strchr("@,", *at) && at - sign < NAME_MAX; at++) {
        if (*at == '/')
            return is_path && !is_separator(at[-1]);
        if (!is_complete && is_so_suffix(at))
            return true;
    }
    return false;
}

static const char *library_end(const char *start)
{
    const char *at = start;
    while (*at && *at != '@' && (!is_separator(*at) || continues_library(start, at)) &&
           at - start <= PATTERN_MAX_LENGTH)
        at += unit_length(at, false);
    return at;
}

static void resolve_path(struct filter_rule *rule)
{
    const struct pattern *pattern = &rule->library;
    if (pattern->kind == PATTERN_LITERAL) {
        rule->real_path = realpath(pattern->text, NULL);
        return;
    }
    if (pattern->kind != PATTERN_GLOB)
        return;
    rule->glob_rest = memrchr(pattern->text, '/', pattern->prefix_length);
    if (!rule->glob_rest)
        return;
    char *directory = alloc_substring(pattern->text, rule->glob_rest - pattern->text);
    rule->real_path = realpath(directory, NULL);
    free(directory);
}

static struct error *parse_library(struct parser *parser, struct filter_rule *rule)
{
    const char *start = parser->at;
    if (*start == '/') {
        const char *end = regex_end(start + 1, "/");
        if (*end && ends_rule(end + 1)) {
            parser->at = end + 1;
            return compile(parser, &rule->library, start + 1, end, true);
        }
    }
    parser->at = library_end(start);
    struct error *error = compile(parser, &rule->library, start, parser->at, false);
    rule->library_is_path = memchr(start, '/', parser->at - start);
    if (!error && rule->library_is_path)
        resolve_path(rule);
    return error;
}

/* /symbol/ or /symbol@library/ */
static struct error *parse_regex(struct parser *parser, struct filter_rule *rule)
{
    const char *start = parser->at + 1, *middle = regex_end(start, "/@");
    const char *end = regex_end(middle, "/");
    if (!*end)
        return fail(parser, parser->at, error_new("the regular expression needs a closing '/'"));
    parser->at = end + 1;
    struct error *error = compile(parser, &rule->symbol, start, middle, true);
    if (!error && middle != end)
        error = compile(parser, &rule->library, middle + 1, end, true);
    return error;
}

static struct error *parse_patterns(struct parser *parser, struct filter_rule *rule)
{
    const char *start = parser->at;
    struct error *error;
    if (*start == '/') {
        error = parse_regex(parser, rule);
    } else {
        parser->at = symbol_end(start);
        error = compile(parser, &rule->symbol, start, parser->at, false);
    }
    if (!error && *parser->at == '@' && !rule->library.text) {
        parser->at++;
        error = parse_library(parser, rule);
    }
    if (error || ends_rule(parser->at))
        return error;
    return fail(parser, parser->at,
                *parser->at == '@'
                    ? error_new("a rule has only one '@'; join rules with '+' or '-'")
                    : error_new("expected '+', '-' or ',' after the regular expression"));
}

static struct filter_rule *add_rule(filter_rule_list *rules, bool selects)
{
    struct filter_rule *rule = NEW(struct filter_rule);
    rule->selects = selects;
    VECTOR_PUSH(rules, rule);
    return rule;
}

static struct error *parse_rule(struct parser *parser, bool selects)
{
    if (parser->rules->count >= MAX_RULES)
        return fail(parser, parser->at, error_new("more than %d rules; use a glob", MAX_RULES));
    const char *start = parser->at;
    struct filter_rule *rule = add_rule(parser->rules, selects);
    struct error *error = parse_patterns(parser, rule);
    rule->text = alloc_substring(start, parser->at - start);
    return error;
}

struct error *filter_parse(const char *text, filter_rule_list *rules)
{
    struct parser parser = {.text = text, .at = text + strspn(text, " "), .rules = rules};
    char sign = *parser.at;
    bool selects = sign != '-' && sign != '!';
    if (!selects)
        add_rule(rules, true)->text = alloc_string(text);
    if (!selects || sign == '+')
        parser.at++;

    for (;;) {
        parser.at += strspn(parser.at, " ");
        if (*parser.at == ',' || (sign == ',' && ends_rule(parser.at)))
            return fail(&parser, parser.at, error_new("a comma needs a name on each side"));
        struct error *error = parse_rule(&parser, selects);
        parser.at += strspn(parser.at, " ");
        if (error || !*parser.at)
            return error;
        sign = *parser.at++;
        if (sign != ',')
            selects = sign == '+';
    }
}

struct error *filter_parse_library(const char *text, filter_rule_list *rules)
{
    struct parser parser = {.text = text};
    if (!*text)
        return fail(&parser, text, error_new("expected a library's name or path"));
    struct filter_rule *rule = add_rule(rules, true);
    rule->text = alloc_string(text);
    const char *end = text + strlen(text);
    if (*text == '/' && regex_end(text + 1, "/") == end - 1)
        return compile(&parser, &rule->library, text + 1, end - 1, true);

    rule->library_is_path = strchr(text, '/');
    struct error *error = compile(&parser, &rule->library, text, end, false);
    if (!error)
        resolve_path(rule);
    return error;
}

void filter_rule_free(struct filter_rule *rule)
{
    pattern_free(&rule->symbol);
    pattern_free(&rule->library);
    name_map_free(&rule->member_names);
    VECTOR_FREE(&rule->member_globs);
    free(rule->real_path);
    free(rule->clue);
    free(rule->text);
    free(rule);
}
