/* A declaration that cannot be read is left out without a word, and so is each function that takes
 * its type by value. */
#include "header/header.h"

#include "header/declarations.h"
#include "header/guess.h"
#include "header/preprocess.h"
#include "proto/check.h"
#include "proto/parser.h"

struct headers {
    struct arena arena;
    struct scope scope;
};

struct fault_counter {
    struct reporter reporter;
    unsigned count;
};

static void count_fault(struct reporter *self, const char *message)
{
    (void)message;
    CONTAINER_OF(self, struct fault_counter, reporter)->count++;
}

static bool parse_types(struct scope *scope, struct buffer *text)
{
    struct fault_counter faults = {.reporter = {count_fault}};
    items_parse(scope, &(struct item_source){"", buffer_text(text), text->size, &faults.reporter,
                                             .is_header = true});
    return !faults.count;
}

static bool ends_with(const char *text, size_t length, const char *end)
{
    return length >= strlen(end) && !memcmp(text + length - strlen(end), end, strlen(end));
}

/* Without its body, a struct can still be pointed to, and an enum is an int. */
static void parse_without_body(struct scope *scope, struct declaration *declaration)
{
    const char *text = buffer_text(&declaration->text);
    size_t start = declaration->body_start;
    bool is_enum = memmem(text, start, "enum ", strlen("enum "));
    if (!declaration->is_typedef || (is_enum && declaration->is_unusual))
        return;
    bool is_unnamed = ends_with(text, start, " struct ") || ends_with(text, start, " union ") ||
                      ends_with(text, start, " enum ");
    struct buffer rest = {0};
    buffer_add_format(&rest, "%.*s%s%s", (int)start, text, is_unnamed ? "$unnamed " : "",
                      text + MAX(declaration->body_end, start));
    parse_types(scope, &rest);
    buffer_free(&rest);
}

static void add_types(struct scope *scope, struct declaration *declaration)
{
    struct buffer *text = &declaration->text;
    if (ends_with(text->bytes, text->size, " wchar_t ;")) /* ours is a character */
        return;
    if ((declaration->is_unusual || !parse_types(scope, text)) && declaration->body_start)
        parse_without_body(scope, declaration);
}

static void define(struct scope *scope, const struct declaration *declaration, struct token name,
                   const struct prototype *prototype)
{
    struct arena *arena = scope->maker.arena;
    if (declaration->symbol.size)
        name =
            (struct token){.text = declaration->symbol.bytes, .length = declaration->symbol.size};
    if (name_map_get(&scope->functions, name.text, name.length) || prototype_fault(prototype))
        return;
    const struct line_marker *place = &declaration->place;
    char *source = alloc_format("%.*s:%u", (int)place->file_length, place->file, place->line);
    struct function *function = ARENA_NEW(arena, struct function);
    *function = (struct function){prototype, arena_string(arena, source)};
    name_map_put(&scope->functions, arena_substring(arena, name.text, name.length), name.length,
                 function);
    free(source);
}

/* In C, `int f()` says nothing of the parameters. */
static bool has_no_prototype(const struct parser *parser)
{
    return !strncmp(parser->lexer.token.text - 2, "( )", 3);
}

static void add_functions(struct scope *scope, struct declaration *declaration)
{
    const char *text = buffer_text(&declaration->text);
    struct item_source source = {.text = text, .size = declaration->text.size, .is_header = true};
    struct parser parser = {lexer_over(text, source.size), scope, &scope->maker, .source = &source};
    struct specifier specifier;
    bool has_more = specifier_parse(&parser, &specifier);
    char *result_text = alloc_substring(text, parser.lexer.token.text - text);
    while (has_more) {
        struct token name;
        const struct prototype *prototype = function_parse(&parser, &specifier, &name);
        if (prototype && !has_no_prototype(&parser))
            define(scope, declaration, name,
                   guess_pointers(&scope->maker, prototype, result_text, declaration->format));
        has_more = prototype && parser_accept(&parser, ')') && parser_accept(&parser, ',');
    }
    free(result_text);
    free(parser.fault);
}

static void parse(struct scope *scope, const char *text)
{
    struct declarations declarations = {.at = text, .place.file = ""};
    for (struct declaration *declaration; (declaration = declarations_next(&declarations));) {
        if (declaration->is_typedef || declaration->body_start)
            add_types(scope, declaration);
        else if (!declaration->is_static && !declaration->is_unusual)
            add_functions(scope, declaration);
    }
    declarations_free(&declarations);
}

struct error *headers_read(const string_list *names, const struct abi_model *const *models,
                           struct headers **headers)
{
    struct buffer text = {0};
    size_t word_size = 0;
    struct error *error = preprocess(names, &text, &word_size);
    while (*models && (*models)->word_size != word_size)
        models++;
    if (!error && !*models)
        error = error_new("the compiler does not build programs for this machine; name one in CC");
    *headers = NEW(struct headers);
    struct scope *scope = &(*headers)->scope;
    scope->maker = (struct type_maker){*models, &(*headers)->arena};
    if (!error)
        parse(scope, buffer_text(&text));
    if (!error && !scope->functions.count)
        error =
            error_new("%s declares no C function; name the library's main header", names->items[0]);
    buffer_free(&text);
    return error ? error_wrap(error, "--header") : NULL;
}

void headers_free(struct headers *headers)
{
    if (!headers)
        return;
    scope_clear(&headers->scope);
    arena_free(&headers->arena);
    free(headers);
}

struct scope *headers_scope(struct headers *headers)
{
    return &headers->scope;
}
