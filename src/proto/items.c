#include "proto/check.h"
#include "proto/group.h"
#include "proto/parser.h"

/* How far the end of a bad item is looked for. */
enum { MAX_BAD_ITEM_LINES = 200 };

struct definition {
    struct function *function;
    struct token name;
};

struct alias {
    struct token name, other;
};

struct reader {
    struct parser parser;
    VECTOR(struct definition) definitions;
    VECTOR(struct alias) waiting_aliases;
    const struct prototype *last;
};

static void put_name(struct parser *parser, struct name_map *map, const struct token *name,
                     const void *value)
{
    name_map_put(map, arena_substring(parser->maker->arena, name->text, name->length), name->length,
                 (void *)value);
}

static void define_function(struct reader *reader, const struct token *name,
                            const struct prototype *prototype)
{
    struct parser *parser = &reader->parser;
    struct scope *scope = parser->scope;
    reader->last = prototype;
    if (name_map_get(&scope->functions, name->text, name->length))
        return;
    struct function *function = ARENA_NEW(parser->maker->arena, struct function);
    *function = (struct function){prototype, parser->source->name};
    put_name(parser, &scope->functions, name, function);
    if (scope->is_builtin)
        return;
    char *source = alloc_format("%s:%u", parser->source->name, name->line);
    function->source = arena_string(parser->maker->arena, source);
    free(source);
    VECTOR_PUSH(&reader->definitions, (struct definition){function, *name});
}

/* What follows a prototype on its line means nothing, but a C comment there may go on. */
static void skip_rest_of_line(struct lexer *lexer)
{
    while (!token_ends_line(&lexer->token) && lexer->token.kind != ';') {
        lexer->parentheses = lexer->braces = 0;
        lexer_next(lexer);
    }
    if (lexer->token.kind == ';') {
        struct lexer ahead = *lexer;
        ahead.parentheses = ahead.braces = 0;
        lexer_next(&ahead);
        if (token_ends_line(&ahead.token))
            *lexer = ahead;
    }
    lexer_skip_line(lexer);
}

static void expect_end_of_item(struct parser *parser)
{
    if (parser->lexer.token.kind != ';' && !token_ends_line(&parser->lexer.token))
        parser_expected(parser, "';' or the end of the line");
}

static void parse_function(struct reader *reader)
{
    struct parser *parser = &reader->parser;
    const struct token *token = &parser->lexer.token;
    struct specifier specifier;
    struct token name;
    bool is_marked = function_has_failure_mark(parser);
    if (!is_marked && !specifier_parse(parser, &specifier))
        return;
    if (!is_marked && specifier.is_tagged && token->kind == ';')
        return;
    const struct prototype *prototype =
        function_parse(parser, is_marked ? NULL : &specifier, &name);
    if (!prototype)
        return;
    const char *fault = prototype_fault(prototype);
    if (fault)
        parser_fail(parser, parser->last_reference.text ? &parser->last_reference : &name, "%s",
                    fault);
    else
        define_function(reader, &name, prototype);
}

static void define_type(struct parser *parser, const struct token *name, const struct type *type)
{
    const struct type *old = name_map_get(&parser->scope->typedefs, name->text, name->length);
    if (!old) {
        put_name(parser, &parser->scope->typedefs, name, type);
    } else if (type_is_declared_by(old, parser->maker) && type->kind == TYPE_STRUCT) {
        type_define(old, type);
        parser->defined_a_declared_struct = true;
    } else if (old != type && !(type_is_only_declared(old) && type_is_only_declared(type))) {
        parser_fail(parser, name, "'%.*s' is already defined in this file; remove one definition",
                    TOKEN_TEXT(name));
    }
}

static void parse_c_typedef(struct parser *parser)
{
    struct specifier specifier;
    if (!specifier_parse(parser, &specifier))
        return;
    do {
        struct token name;
        const struct type *type = declarator_parse(parser, specifier, DECLARED_AS_FIELD, &name);
        if (type && !name.length)
            parser_expected(parser, "a name for the type");
        else if (type && parser->lexer.token.kind != ',')
            expect_end_of_item(parser);
        if (type && !parser->fault)
            define_type(parser, &name, type);
    } while (!parser->fault && parser_accept(parser, ','));
}

static void parse_typedef(struct parser *parser)
{
    const struct token *token = &parser->lexer.token;
    if (token->kind != TOKEN_WORD || parser_peek(parser).kind != '=') {
        parse_c_typedef(parser);
        return;
    }
    struct token name = parser_take(parser);
    parser_take(parser);
    const struct type *type = NULL;
    if (token_is(token, "struct")) {
        struct token next = parser_peek(parser);
        if (next.kind == ';' || token_ends_line(&next)) {
            parser_take(parser);
            type = type_declare(parser->maker);
        } else if (parser->scope->is_builtin) {
            define_type(parser, &name, type_declare(parser->maker));
        }
    }
    if (!type)
        type = declarator_type(parser);
    if (type)
        expect_end_of_item(parser);
    if (type && !parser->fault)
        define_type(parser, &name, type);
}

static bool resolve_alias(struct reader *reader, const struct alias *alias)
{
    const struct function *other =
        scope_function(reader->parser.scope, alias->other.text, alias->other.length);
    if (other)
        define_function(reader, &alias->name, other->prototype);
    return other;
}

static void parse_alias(struct reader *reader)
{
    struct parser *parser = &reader->parser;
    struct alias alias = {.name = parser_take(parser)};
    parser_take(parser);
    alias.other = parser->lexer.token;
    if (!parser_accept(parser, TOKEN_WORD))
        parser_expected(parser, "the name of a function");
    expect_end_of_item(parser);
    if (!parser->fault && !resolve_alias(reader, &alias))
        VECTOR_PUSH(&reader->waiting_aliases, alias);
}

static void parse_import(struct parser *parser)
{
    const struct item_source *source = parser->source;
    struct token quoted = parser_take(parser);
    expect_end_of_item(parser);
    for (size_t at = 0; at < quoted.length; at++)
        if ((unsigned char)quoted.text[at] < ' ' || quoted.text[at] == '\x7f')
            parser_fail(parser, &quoted, "the name of a file cannot hold control characters");
    if (!source->import)
        parser_fail(parser, &quoted, "only a file can import");
    if (parser->fault || !source->import)
        return;
    char *name = alloc_substring(quoted.text + 1, quoted.length - 2);
    struct scope *imported;
    struct error *error = source->import(source->context, name, &imported);
    if (error)
        parser_fail(parser, &quoted, "%s", error_message(error));
    else
        scope_import(parser->scope, imported);
    error_free(error);
    free(name);
}

static bool sees_alias(const struct parser *parser)
{
    if (!token_is(&parser->lexer.token, "alias"))
        return false;
    struct lexer ahead = parser->lexer;
    lexer_next(&ahead);
    bool has_name = ahead.token.kind == TOKEN_WORD;
    lexer_next(&ahead);
    return has_name && ahead.token.kind == '=';
}

static bool sees_import(struct parser *parser)
{
    const struct token *token = &parser->lexer.token;
    return token_is(token, "import") &&
           (parser_peek(parser).kind == TOKEN_QUOTED ||
            !scope_user_typedef(parser->scope, token->text, token->length));
}

/* With a typedef of that name, `function` is the keyword only before a type and a name. */
static bool sees_function_keyword(struct parser *parser)
{
    const struct token *token = &parser->lexer.token;
    if (!token_is(token, "function"))
        return false;
    if (!scope_user_typedef(parser->scope, token->text, token->length))
        return true;
    struct parser trial = *parser;
    parser_take(&trial);
    if (function_has_failure_mark(&trial))
        return true;
    bool is_keyword = declarator_type(&trial) && trial.lexer.token.kind == TOKEN_WORD;
    free(trial.fault);
    return is_keyword;
}

/* Lines of a C header that declare nothing: `extern "C" {`, its `}`, and the attributes of the
 * line before. */
static bool skip_empty_declaration(struct parser *parser)
{
    const struct token *token = &parser->lexer.token;
    if (token_is(token, "extern") && parser_peek(parser).kind == TOKEN_QUOTED) {
        parser_take(parser);
        parser_take(parser);
        if (token->kind == '{')
            return true;
    }
    struct lexer start = parser->lexer;
    specifier_skip_decorations(parser);
    if (token->kind == ';' || token->kind == '}' || token_ends_line(token))
        return true;
    if (!token_is(token, "typedef"))
        parser->lexer = start;
    return false;
}

static void parse_item(struct reader *reader)
{
    struct parser *parser = &reader->parser;
    if (skip_empty_declaration(parser))
        return;
    if (parser_accept_word(parser, "typedef")) {
        parse_typedef(parser);
    } else if (group_is_next(parser)) {
        group_parse(parser);
    } else if (sees_alias(parser)) {
        parser_take(parser);
        parse_alias(reader);
    } else if (sees_import(parser)) {
        parser_take(parser);
        if (parser->lexer.token.kind == TOKEN_QUOTED)
            parse_import(parser);
        else
            parser_expected(parser, "a name in double quotes");
    } else {
        if (sees_function_keyword(parser))
            parser_take(parser);
        parse_function(reader);
    }
}

/* Goes to the end of the bad item that begins at `start`. If its parentheses are never closed,
 * that is the end of its first line, so that the good lines after it are kept. */
static void recover(struct parser *parser, const struct lexer *start)
{
    struct lexer ahead = *start;
    struct token opener = {0};
    unsigned first_line = start->token.line;
    unsigned last_line = MAX(first_line, parser->fault_at.line) + MAX_BAD_ITEM_LINES;
    for (; !token_ends_line(&ahead.token) && ahead.line <= last_line; lexer_next(&ahead)) {
        if (ahead.token.kind == ';' && !ahead.parentheses && !ahead.braces)
            break;
        if ((ahead.token.kind == '(' || ahead.token.kind == '{') &&
            ahead.parentheses + ahead.braces == 1)
            opener = ahead.token;
    }
    if (!ahead.parentheses && !ahead.braces) {
        parser->lexer = ahead;
        return;
    }
    parser->lexer = *start;
    lexer_skip_line(&parser->lexer);
    if (opener.text &&
        (parser->fault_at.line > opener.line || parser->fault_at.kind == TOKEN_END)) {
        free(parser->fault);
        parser->fault = NULL;
        parser_fail(parser, &opener, "this '%c' is never closed; add '%c'", opener.kind,
                    opener.kind == '(' ? ')' : '}');
    }
}

static void report_fault(struct parser *parser)
{
    parser_say(parser, &parser->fault_at, "error", parser->fault);
    free(parser->fault);
    parser->fault = NULL;
}

/* A struct that was defined late has changed the prototypes that point to it. */
static void check_again(struct reader *reader)
{
    VECTOR_EACH (definition, &reader->definitions) {
        const char *fault = prototype_fault(definition->function->prototype);
        if (fault) {
            parser_say(&reader->parser, &definition->name, "error", fault);
            definition->function->prototype = NULL;
        }
    }
    if (reader->last && prototype_fault(reader->last))
        reader->last = NULL;
}

static void finish(struct reader *reader)
{
    struct parser *parser = &reader->parser;
    VECTOR_EACH (alias, &reader->waiting_aliases)
        if (!resolve_alias(reader, alias)) {
            parser_fail(parser, &alias->other, "this file has no prototype for '%.*s'",
                        TOKEN_TEXT(&alias->other));
            report_fault(parser);
        }
    if (parser->defined_a_declared_struct)
        check_again(reader);
    VECTOR_FREE(&reader->definitions);
    VECTOR_FREE(&reader->waiting_aliases);
}

static struct parser parser_for(struct scope *scope, const struct item_source *source)
{
    return (struct parser){.lexer = lexer_over(source->text, source->size),
                           .scope = scope,
                           .maker = &scope->maker,
                           .source = source};
}

const struct prototype *items_parse(struct scope *scope, const struct item_source *source)
{
    struct reader reader = {.parser = parser_for(scope, source)};
    struct parser *parser = &reader.parser;
    while (parser->lexer.token.kind != TOKEN_END) {
        if (parser_accept(parser, TOKEN_NEWLINE))
            continue;
        struct lexer start = parser->lexer;
        parser->last_reference = (struct token){0};
        parse_item(&reader);
        if (parser->fault) {
            recover(parser, &start);
            report_fault(parser);
        }
        skip_rest_of_line(&parser->lexer);
    }
    finish(&reader);
    return reader.last;
}

struct error *items_parse_type(struct scope *scope, const char *text, const struct type **type)
{
    struct item_source source = {.text = text, .size = strlen(text)};
    struct parser parser = parser_for(scope, &source);
    *type = declarator_type(&parser);
    if (*type && parser.lexer.token.kind != TOKEN_END)
        parser_expected(&parser, "the end of the type");
    if (parser.fault || !*type) {
        struct error *error =
            error_new("column %u: %s", token_column(&parser.fault_at), parser.fault);
        free(parser.fault);
        return error;
    }
    const char *fault = type_fault(*type, scope->maker.model);
    return fault ? error_new("%s", fault) : NULL;
}
