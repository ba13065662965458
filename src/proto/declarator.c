#include "proto/parser.h"

static bool is_byte(const struct type *type)
{
    return type->kind == TYPE_INTEGER && type->size == 1 && type->lens != LENS_BOOL;
}

static const struct type *pointer_to(const struct parser *parser, const struct specifier *specifier,
                                     bool may_be_text)
{
    const struct type *type = specifier->type;
    bool is_header = parser->source->is_header;
    if (may_be_text && specifier->is_const &&
        (type->lens == LENS_CHAR || (is_header && is_byte(type))))
        return type_string(parser->maker, type);
    return is_header && !is_byte(type) ? type_address(parser->maker)
                                       : type_pointer(parser->maker, type);
}

static bool add_pointers(struct parser *parser, struct specifier *specifier)
{
    const struct token *token = &parser->lexer.token;
    for (unsigned count = 0; !parser->fault && (token->kind == '*' || token->kind == '&');
         count++) {
        if (count == TYPE_MAX_DEPTH)
            parser_fail(parser, token, "pointers are nested more than %d deep", TYPE_MAX_DEPTH);
        bool is_pointer = parser_take(parser).kind == '*';
        specifier->type = pointer_to(parser, specifier, is_pointer);
        specifier->is_const = specifier_skip_decorations(parser);
    }
    return !parser->fault;
}

const struct type *declarator_pointers(struct parser *parser, struct specifier specifier)
{
    return add_pointers(parser, &specifier) ? specifier.type : NULL;
}

const struct type *declarator_decayed(const struct type_maker *maker, const struct type *type)
{
    if (type->kind != TYPE_ARRAY)
        return type;
    struct type *pointer = type_pointer(maker, type);
    if (type->lens == LENS_HIDE)
        pointer->lens = LENS_HIDE;
    return pointer;
}

const struct type *declarator_type(struct parser *parser)
{
    struct specifier specifier;
    return specifier_parse(parser, &specifier) ? declarator_pointers(parser, specifier) : NULL;
}

/* Stands after the '['. */
static const struct type *parse_dimensions(struct parser *parser, const struct type *element)
{
    struct token at = parser->lexer.token;
    struct length length = {.source = LENGTH_CONSTANT};
    if ((at.kind != ']' && !parser_integer(parser, NULL, &length.value)) ||
        !parser_expect(parser, ']') || !parser_descend(parser))
        return NULL;
    if (parser_accept(parser, '['))
        element = parse_dimensions(parser, element);
    parser->depth--;
    if (!element)
        return NULL;
    length.until_zero = element->lens == LENS_CHAR;
    return constructor_array(parser, &at, element, length,
                             length.until_zero ? LENS_STRING : LENS_PLAIN);
}

static bool skip_suffixes(struct parser *parser)
{
    const struct token *token = &parser->lexer.token;
    while (!parser->fault && (token->kind == '(' || token->kind == '['))
        parser_skip_group(parser, (char)token->kind, token->kind == '(' ? ')' : ']');
    return !parser->fault;
}

/* An array whose length is not a plain number is a pointer to its first element, as in C. */
static const struct type *parse_array_parameter(struct parser *parser, struct specifier specifier)
{
    struct lexer ahead = parser->lexer;
    lexer_next(&ahead);
    bool has_number = ahead.token.kind == TOKEN_NUMBER;
    lexer_next(&ahead);
    if (has_number && ahead.token.kind == ']' && specifier.type->size) {
        parser_take(parser);
        return parse_dimensions(parser, specifier.type);
    }
    return skip_suffixes(parser) ? pointer_to(parser, &specifier, true) : NULL;
}

/* (*name)(...) and (*name)[...] */
static const struct type *parse_parenthesized(struct parser *parser, struct token *name)
{
    const struct token *token = &parser->lexer.token;
    parser_take(parser);
    while (token_looks_like_macro(token) || token->kind == '*') {
        if (token->kind == TOKEN_WORD && parser_peek(parser).kind != '*')
            break;
        parser_take(parser);
        specifier_skip_decorations(parser);
    }
    if (token->kind == TOKEN_WORD)
        *name = parser_take(parser);
    const struct type *type = type_address(parser->maker);
    if (parser_accept(parser, '['))
        type = parse_dimensions(parser, type);
    return type && parser_expect(parser, ')') && skip_suffixes(parser) ? type : NULL;
}

static bool sees_parenthesized_pointer(const struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    if (ahead.token.kind != '(')
        return false;
    lexer_next(&ahead);
    if (token_looks_like_macro(&ahead.token))
        lexer_next(&ahead);
    return ahead.token.kind == '*';
}

/* A parameter name that is a type points to a forgotten comma. */
static bool take_name(struct parser *parser, struct token *name)
{
    static const char types[][7] = {"int",    "uint", "long",  "ulong",  "short",
                                    "ushort", "char", "float", "double", "void"};
    bool is_in_list = parser->lexer.parentheses && !parser->source->is_header;
    *name = parser_take(parser);
    for (size_t at = 0; is_in_list && at < COUNT_OF(types); at++)
        if (token_is(name, types[at]))
            parser_fail(parser, name, "expected ',' before '%s'", types[at]);
    return !parser->fault;
}

/* In `int hex(int)` a comma is missing, while `char bytes[4]` is C. */
static bool starts_other_type(const struct parser *parser)
{
    return constructor_starts(&parser->lexer) && parser_peek(parser).kind == '(';
}

static const struct type *parse_suffix(struct parser *parser, struct specifier specifier,
                                       enum declared_as place, struct token *name)
{
    const struct token *token = &parser->lexer.token;
    if (sees_parenthesized_pointer(parser))
        return parse_parenthesized(parser, name);
    if (token->kind == TOKEN_WORD && !starts_other_type(parser) && !take_name(parser, name))
        return NULL;
    if (token->kind == '(' && name->length) {
        if (!skip_suffixes(parser))
            return NULL;
        return place == DECLARED_AS_PARAMETER ? type_address(parser->maker)
                                              : type_void(parser->maker);
    }
    if (token->kind == '[' && place == DECLARED_AS_PARAMETER)
        return parse_array_parameter(parser, specifier);
    return parser_accept(parser, '[') ? parse_dimensions(parser, specifier.type) : specifier.type;
}

const struct type *declarator_parse(struct parser *parser, struct specifier specifier,
                                    enum declared_as place, struct token *name)
{
    *name = (struct token){.text = ""};
    if (token_is(&parser->lexer.token, "string") && parser->lexer.parentheses &&
        !parser->source->is_header)
        return parser_fail(parser, &parser->lexer.token, "expected ',' before 'string'");
    if (!add_pointers(parser, &specifier))
        return NULL;
    const struct type *type = parse_suffix(parser, specifier, place, name);
    specifier_skip_decorations(parser);
    return parser->fault ? NULL : type;
}
