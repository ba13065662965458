#include "proto/parser.h"

enum c_word {
    C_INT,
    C_LONG,
    C_CHAR,
    C_SHORT,
    C_SIGNED,
    C_UNSIGNED,
    C_FLOAT,
    C_DOUBLE,
    C_INT128,
    C_COMPLEX,
    C_NONE
};

static const char c_words[C_NONE][9] = {"int",      "long",  "char",   "short",    "signed",
                                        "unsigned", "float", "double", "__int128", "_Complex"};

static const char qualifiers[][16] = {
    "const",         "__const",     "volatile",        "__volatile__",   "extern",
    "static",        "inline",      "__inline",        "__inline__",     "register",
    "restrict",      "__restrict",  "__restrict__",    "__restrict_arr", "__extension__",
    "_Noreturn",     "_Nonnull",    "_Nullable",       "__wur",          "noexcept",
    "__BEGIN_DECLS", "__END_DECLS", "__extern_inline",
};

/* The beginnings of words that may have arguments in parentheses. */
static const char attributes[][16] = {"__attr",         "__THROW",     "__nonnull",
                                      "__asm",          "__declspec",  "__fortify_func",
                                      "__returns_nonn", "__fortified_"};

static bool is_attribute(const struct token *token)
{
    for (size_t at = 0; at < COUNT_OF(attributes); at++)
        if (token->text[0] == attributes[at][0] && token_starts_with(token, attributes[at]))
            return !token_is(token, "__attr"); /* a usual name for a parameter */
    return false;
}

static bool is_qualifier(const struct token *token)
{
    for (size_t at = 0; at < COUNT_OF(qualifiers); at++)
        if (token_is(token, qualifiers[at]))
            return true;
    return false;
}

static bool is_user_typedef(struct parser *parser, const struct token *token)
{
    return scope_user_typedef(parser->scope, token->text, token->length);
}

/* Whether the word at hand is followed by parameters, as the name of a function is. */
static bool names_function(const struct parser *parser)
{
    struct lexer ahead = parser->lexer;
    lexer_next(&ahead);
    if (ahead.token.kind != '(' || ahead.parentheses > 1)
        return false;
    lexer_next(&ahead);
    return ahead.token.kind != '*';
}

bool specifier_skip_decorations(struct parser *parser)
{
    const struct token *token = &parser->lexer.token;
    bool is_const = false;
    while (!parser->fault && !parser->scope->is_builtin &&
           (token->kind == TOKEN_WORD || token->kind == '[')) {
        if (token->kind == '[' && parser_peek(parser).kind == '[') {
            parser_skip_group(parser, '[', ']');
        } else if (is_qualifier(token) && !is_user_typedef(parser, token)) {
            is_const |= token_is(token, "const") || token_is(token, "__const");
            parser_take(parser);
        } else if (is_attribute(token) && !is_user_typedef(parser, token)) {
            parser_take(parser);
            if (token->kind == '(')
                parser_skip_group(parser, '(', ')');
        } else {
            break;
        }
    }
    return is_const;
}

bool token_looks_like_macro(const struct token *token)
{
    if (token->kind != TOKEN_WORD)
        return false;
    for (size_t at = 0; at < token->length; at++)
        if (token->text[at] >= 'a')
            return token_starts_with(token, "__");
    return true;
}

static enum c_word c_word_of(const struct token *token)
{
    enum c_word word = 0;
    while (word < C_NONE && !token_is(token, c_words[word]))
        word++;
    return word;
}

static const struct type *c_real(const struct type_maker *maker, const unsigned *count)
{
    const struct type *real = count[C_FLOAT]  ? type_real(maker, REAL_BINARY32)
                              : count[C_LONG] ? type_long_double(maker)
                                              : type_real(maker, REAL_BINARY64);
    return count[C_COMPLEX] ? type_complex(maker, real) : real;
}

static const struct type *c_integer(const struct type_maker *maker, const unsigned *count)
{
    if (count[C_CHAR] && !count[C_SIGNED] && !count[C_UNSIGNED])
        return type_char(maker);
    uint32_t size = count[C_CHAR]       ? 1
                    : count[C_SHORT]    ? 2
                    : count[C_INT128]   ? 16
                    : count[C_LONG] > 1 ? 8
                    : count[C_LONG]     ? maker->model->word_size
                                        : 4;
    return type_integer(maker, size, !count[C_UNSIGNED], LENS_PLAIN);
}

static bool c_words_agree(const unsigned *count)
{
    unsigned reals = count[C_FLOAT] + count[C_DOUBLE], signs = count[C_SIGNED] + count[C_UNSIGNED];
    unsigned others = count[C_CHAR] + count[C_INT128];
    if (reals || count[C_COMPLEX])
        return reals == 1 && !(signs + others + count[C_SHORT] + count[C_INT]) &&
               count[C_LONG] <= count[C_DOUBLE];
    return signs <= 1 && count[C_LONG] <= 2 && others + count[C_INT] <= 1 &&
           others + count[C_SHORT] + !!count[C_LONG] <= 1;
}

/* `unsigned long int` and the like, in any order. */
static const struct type *parse_c_words(struct parser *parser, struct specifier *specifier)
{
    const struct token *token = &parser->lexer.token, first = *token;
    unsigned count[C_NONE] = {0};
    for (enum c_word word = c_word_of(token); word != C_NONE;) {
        count[word]++;
        parser_take(parser);
        specifier->is_const |= specifier_skip_decorations(parser);
        word = c_word_of(token);
        if ((count[C_FLOAT] || count[C_DOUBLE]) && token_is(token, "complex"))
            word = C_COMPLEX;
        if (word == C_COMPLEX && names_function(parser))
            break;
    }
    if (!c_words_agree(count))
        return parser_fail(parser, &first, "these words make no type; is a comma missing?");
    return count[C_FLOAT] || count[C_DOUBLE] ? c_real(parser->maker, count)
                                             : c_integer(parser->maker, count);
}

/* A typedef or one of our words; NULL if it is neither. */
static const struct type *named_type(struct parser *parser, struct token word)
{
    const struct type *type = scope_user_typedef(parser->scope, word.text, word.length);
    if (!type)
        type = word_classic_type(parser->maker, &word);
    if (!type)
        type = word_added_type(parser->maker, &word);
    if (!type)
        type = scope_typedef(parser->scope, word.text, word.length);
    if (!type && word.length > 2 && token_starts_with(&word, "__")) {
        word.text += 2;
        word.length -= 2;
        type = word_added_type(parser->maker, &word);
    }
    return type;
}

static bool parse_c_field_line(struct parser *parser, field_list *fields)
{
    struct token at = parser->lexer.token, name;
    struct specifier specifier;
    if (!specifier_parse(parser, &specifier))
        return false;
    do {
        const struct type *type = declarator_parse(parser, specifier, DECLARED_AS_FIELD, &name);
        if (type && (parser->lexer.token.kind == ':' || memchr(name.text, ':', name.length)))
            parser_fail(parser, &at, "bit fields are not supported; write their integer instead");
        if (!type || !constructor_add_field(parser, &at, fields, type, &name))
            return false;
    } while (parser_accept(parser, ','));
    return parser_expect(parser, ';');
}

static const struct type *parse_c_body(struct parser *parser, const struct token *keyword)
{
    if (token_is(keyword, "enum"))
        return constructor_constants(parser, type_integer(parser->maker, 4, true, LENS_PLAIN),
                                     LENS_ENUM, '}');
    field_list fields = {0};
    while (!parser_accept(parser, '}') && parse_c_field_line(parser, &fields))
        continue;
    const struct token *after = &parser->lexer.token;
    if (after->kind == TOKEN_WORD && is_attribute(after))
        parser_fail(parser, after, "an attribute may change the layout of this struct; remove it");
    return constructor_struct(parser, &fields, token_is(keyword, "union"));
}

static bool accept_open_brace(struct parser *parser)
{
    if (parser->lexer.token.kind == TOKEN_NEWLINE && parser_peek(parser).kind == '{')
        parser_take(parser);
    return parser_accept(parser, '{');
}

static const struct type *own_tag(struct parser *parser, const struct token *tag)
{
    struct type *type = name_map_get(&parser->scope->tags, tag->text, tag->length);
    if (!type) {
        type = type_declare(parser->maker);
        name_map_put(&parser->scope->tags,
                     arena_substring(parser->maker->arena, tag->text, tag->length), tag->length,
                     type);
    }
    return type;
}

static const struct type *define_tag(struct parser *parser, const struct token *keyword,
                                     const struct token *tag)
{
    const struct type *declared = own_tag(parser, tag), *body = parse_c_body(parser, keyword);
    if (!body)
        return NULL;
    if (!type_is_only_declared(declared))
        return parser_fail(parser, tag, "'%.*s' is already defined", TOKEN_TEXT(tag));
    type_define(declared, body);
    parser->defined_a_declared_struct = true;
    return declared;
}

static const struct type *find_tag(struct parser *parser, const struct token *keyword,
                                   const struct token *tag)
{
    const struct type *type = scope_tag(parser->scope, tag->text, tag->length);
    if (type && !type_is_only_declared(type))
        return type;
    if (token_is(keyword, "enum"))
        return type_integer(parser->maker, 4, true, LENS_PLAIN);
    type = scope_user_typedef(parser->scope, tag->text, tag->length);
    if (!type)
        type = word_added_type(parser->maker, tag);
    if (type && type->kind == TYPE_POINTER && type->target->lens == LENS_SOCKADDR)
        return type->target;
    return type && type->kind == TYPE_STRUCT ? type : own_tag(parser, tag);
}

static const struct type *parse_tagged(struct parser *parser)
{
    struct token keyword = parser_take(parser);
    if (accept_open_brace(parser))
        return parse_c_body(parser, &keyword);
    if (parser->lexer.token.kind != TOKEN_WORD || is_attribute(&parser->lexer.token))
        return parser_expected(parser, token_is(&keyword, "union") ? "a tag" : "'(' or a tag");
    struct token tag = parser_take(parser);
    return accept_open_brace(parser) ? define_tag(parser, &keyword, &tag)
                                     : find_tag(parser, &keyword, &tag);
}

static const struct type *parse_base(struct parser *parser, struct specifier *specifier);

/* The target of a pointer needs no definition, and a macro like SQLITE_API means nothing. */
static const struct type *parse_unknown(struct parser *parser, struct specifier *specifier)
{
    const struct token *token = &parser->lexer.token, word = parser_take(parser);
    specifier->is_const |= specifier_skip_decorations(parser);
    if (token->kind == '*' || token->kind == '&')
        return type_declare(parser->maker);
    int after = parser_peek(parser).kind;
    if (token_looks_like_macro(&word) && token->kind == TOKEN_WORD &&
        (after == TOKEN_WORD || after == '*' || c_word_of(token) != C_NONE))
        return parse_base(parser, specifier);
    if (token_is(&word, "format"))
        return parser_fail(parser, &word, "only a parameter can be a format; write string");
    if (token_is(&word, "errno") || token_is(&word, "errcode") || token_is(&word, "fails"))
        return parser_fail(parser, &word, "%.*s() goes around the whole result type only",
                           TOKEN_TEXT(&word));
    return parser_fail(parser, &word, "unknown type '%.*s'; correct it, or define it with typedef",
                       TOKEN_TEXT(&word));
}

static const struct type *parse_word(struct parser *parser, struct specifier *specifier)
{
    const struct token *token = &parser->lexer.token;
    if (constructor_starts(&parser->lexer))
        return constructor_parse(parser);
    if (!is_user_typedef(parser, token)) {
        if (c_word_of(token) != C_NONE)
            return parse_c_words(parser, specifier);
        specifier->is_tagged =
            token_is(token, "struct") || token_is(token, "union") || token_is(token, "enum");
        if (specifier->is_tagged)
            return parse_tagged(parser);
    }
    const struct type *type = named_type(parser, *token);
    if (!type)
        return parse_unknown(parser, specifier);
    parser_take(parser);
    return type;
}

static const struct type *parse_base(struct parser *parser, struct specifier *specifier)
{
    if (parser->lexer.token.kind != TOKEN_WORD)
        return parser_expected(parser, "a type");
    if (!parser_descend(parser))
        return NULL;
    const struct type *type = parse_word(parser, specifier);
    parser->depth--;
    return type;
}

bool specifier_parse(struct parser *parser, struct specifier *specifier)
{
    *specifier = (struct specifier){.is_const = specifier_skip_decorations(parser)};
    specifier->type = parse_base(parser, specifier);
    specifier->is_const |= specifier_skip_decorations(parser);
    return specifier->type && !parser->fault;
}
