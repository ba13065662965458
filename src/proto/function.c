#include "proto/parser.h"

struct signature {
    struct prototype prototype;
    struct parameter parameters[PROTOTYPE_MAX_PARAMETERS];
    struct token name, last_parameter_name;
};

/* Whether the word at hand is `word`, with a bracket after it. */
static bool sees_call_of(const struct parser *parser, const char *word)
{
    if (!token_is(&parser->lexer.token, word))
        return false;
    int next = parser_peek(parser).kind;
    return next == '(' || next == '[';
}

bool function_has_failure_mark(const struct parser *parser)
{
    return sees_call_of(parser, "errno") || sees_call_of(parser, "errcode") ||
           sees_call_of(parser, "fails");
}

static const struct type *passed_by_value(struct parser *parser, const struct token *at,
                                          const struct type *type)
{
    if (type && type_is_only_declared(type))
        return parser_fail(parser, at, "this struct is passed by value, so define it first");
    return type ? declarator_decayed(parser->maker, type) : NULL;
}

static bool parse_condition(struct parser *parser, struct parameter *parameter)
{
    parser_take(parser);
    if (!parser_expect(parser, '(') || !parser_argument(parser, &parameter->when_parameter))
        return false;
    if (parser_expect(parser, '&') && parser_integer(parser, NULL, &parameter->when_mask) &&
        !parameter->when_mask)
        parser_fail(parser, &parser->last_reference, "the mask of when() has no bits");
    return !parser->fault && parser_expect(parser, ',');
}

/* After the word `format`: the type of the string, in parentheses, or nothing. */
static const struct type *parse_format_type(struct parser *parser, const struct token *word)
{
    if (!parser_accept(parser, '('))
        return type_string(parser->maker, type_char(parser->maker));
    const struct type *type = declarator_type(parser);
    if (!type || !parser_expect(parser, ')'))
        return NULL;
    type = declarator_decayed(parser->maker, type);
    if (type->kind == TYPE_POINTER && type->target->lens == LENS_STRING)
        return type;
    return parser_fail(parser, word, "format() takes a string, such as string(wchar_t*)");
}

static const struct type *parse_parameter_type(struct parser *parser, struct parameter *parameter,
                                               struct token *name)
{
    struct token at = parser->lexer.token;
    struct specifier specifier = {0};
    parameter->is_format = (token_is(&at, "format") || token_is(&at, "scan_format")) &&
                           !scope_user_typedef(parser->scope, at.text, at.length);
    if (parameter->is_format) {
        parameter->is_scan = token_is(&at, "scan_format");
        parser_take(parser);
        specifier.type = parse_format_type(parser, &at);
        if (!specifier.type)
            return NULL;
    } else if (!specifier_parse(parser, &specifier)) {
        return NULL;
    }
    return passed_by_value(parser, &at,
                           declarator_parse(parser, specifier, DECLARED_AS_PARAMETER, name));
}

/* after(argN, */
static bool parse_output(struct parser *parser, struct parameter *parameter)
{
    parser_take(parser);
    if (!parser_expect(parser, '(') || !parser_argument(parser, &parameter->output_of))
        return false;
    parameter->output_of++;
    parameter->at_return = true;
    return parser_expect(parser, ',');
}

static bool needs_return(const struct type *type)
{
    if (type->kind != TYPE_VARIANT)
        return false;
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].is_output || needs_return(type->fields[i].type))
            return true;
    return type->selector.source == SELECTOR_RESULT;
}

static bool parse_parameter(struct parser *parser, struct signature *signature)
{
    size_t index = signature->prototype.parameter_count;
    struct token at = parser->lexer.token;
    if (index == PROTOTYPE_MAX_PARAMETERS) {
        parser_fail(parser, &at, "a function has at most %d parameters", PROTOTYPE_MAX_PARAMETERS);
        return false;
    }
    struct parameter parameter = {.at_return = parser_accept(parser, '+')};
    bool is_enclosed = sees_call_of(parser, "when") || sees_call_of(parser, "after");
    if (is_enclosed &&
        !(token_is(&parser->lexer.token, "when") ? parse_condition(parser, &parameter)
                                                 : parse_output(parser, &parameter)))
        return false;
    parameter.at_return |= is_enclosed && parser_accept(parser, '+');
    struct token *name = &signature->last_parameter_name;
    parameter.type = parse_parameter_type(parser, &parameter, name);
    if (!parameter.type || (is_enclosed && !parser_expect(parser, ')')))
        return false;
    if (is_enclosed && parser->lexer.token.kind == TOKEN_WORD)
        *name = parser_take(parser);
    parameter.name = parser_name(parser, name);
    parameter.at_return |= parameter.is_scan || needs_return(parameter.type);
    parameter.is_input = !parameter.at_return;
    parameter.at_return |= index && signature->parameters[index - 1].at_return;

    if (parameter.type->kind == TYPE_VOID) {
        if (!index && parser->lexer.token.kind == ')')
            return true;
        parser_say(parser, &at, "warning",
                   "void among parameters is taken as hide(int); write that");
        parameter.type = type_integer(parser->maker, 4, true, LENS_HIDE);
    }
    signature->parameters[signature->prototype.parameter_count++] = parameter;
    return true;
}

/* A string before `...` is a printf format, except in the families of scanf and execl. */
static void take_ellipsis(struct signature *signature)
{
    size_t count = signature->prototype.parameter_count;
    const struct token *name = &signature->name, *last = &signature->last_parameter_name;
    const struct type *type = count ? signature->parameters[count - 1].type : NULL;
    if (type && type->kind == TYPE_POINTER && type->target->lens == LENS_STRING &&
        !memmem(name->text, name->length, "scanf", strlen("scanf")) &&
        !token_starts_with(name, "execl") && !token_is(last, "arg") && !token_is(last, "__arg"))
        signature->parameters[count - 1].is_format = true;
}

static bool parse_parameters(struct parser *parser, struct signature *signature)
{
    const struct token *token = &parser->lexer.token;
    if (!parser_expect(parser, '('))
        return false;
    while (token->kind != ')') {
        if (parser_accept(parser, TOKEN_ELLIPSIS)) {
            take_ellipsis(signature);
            break;
        }
        if (!parse_parameter(parser, signature))
            return false;
        if (!parser_accept(parser, ','))
            break;
    }
    if (token->kind != ')')
        parser_expected(parser, "',' or ')'");
    return !parser->fault;
}

/* C style may put the name at the start of the next line. */
static void pass_line_break_before_name(struct parser *parser)
{
    if (parser->lexer.token.kind != TOKEN_NEWLINE)
        return;
    struct parser ahead = *parser;
    parser_take(&ahead);
    if (ahead.lexer.token.kind == TOKEN_WORD && parser_peek(&ahead).kind == '(' &&
        !constructor_starts(&ahead.lexer) && !function_has_failure_mark(&ahead))
        parser->lexer = ahead.lexer;
}

/* STDCALL name(...), and glibc's __NTH(name(...)) and __REDIRECT(name, (...), symbol) */
static bool sees_macro_before_name(const struct parser *parser)
{
    const struct token *token = &parser->lexer.token;
    if (!token_looks_like_macro(token))
        return false;
    int next = parser_peek(parser).kind;
    return next == TOKEN_WORD || next == TOKEN_NEWLINE || token_starts_with(token, "__REDIRECT") ||
           token_is(token, "__NTH");
}

static bool parse_name(struct parser *parser, struct signature *signature)
{
    const struct token *token = &parser->lexer.token;
    while (sees_macro_before_name(parser))
        parser_take(parser);
    pass_line_break_before_name(parser);
    bool is_enclosed = parser_accept(parser, '(');
    while (is_enclosed && parser_accept(parser, '*')) /* returns a pointer to a function */
        signature->prototype.result = type_address(parser->maker);
    if (token->kind != TOKEN_WORD) {
        parser_expected(parser, "the name of a function");
        return false;
    }
    signature->name = parser_take(parser);
    if (is_enclosed && token->kind == ')' && parser_peek(parser).kind != '(')
        parser_fail(parser, &signature->name, "expected a result type and then a function's name");
    if (is_enclosed && !parser_accept(parser, ','))
        parser_accept(parser, ')');
    /* The wrappers of old headers: deflate OF((z_streamp, int)) */
    if (token_is(token, "OF") || token_is(token, "__P")) {
        parser_take(parser);
        parser_expect(parser, '(');
    }
    return !parser->fault;
}

const struct prototype *function_parse(struct parser *parser, struct specifier *specifier,
                                       struct token *name)
{
    struct signature signature;
    struct prototype *prototype = &signature.prototype;
    struct token at = parser->lexer.token;
    *prototype = (struct prototype){.model = parser->maker->model};
    signature.last_parameter_name = (struct token){0};
    prototype->result = specifier
                            ? passed_by_value(parser, &at, declarator_pointers(parser, *specifier))
                            : failure_parse(parser, prototype);
    if (!prototype->result || !parse_name(parser, &signature) ||
        !parse_parameters(parser, &signature))
        return NULL;
    *name = signature.name;
    prototype->parameters = arena_copy(parser->maker->arena, signature.parameters,
                                       prototype->parameter_count * sizeof *signature.parameters);
    return arena_copy(parser->maker->arena, prototype, sizeof *prototype);
}
