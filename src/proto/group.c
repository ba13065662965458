#include "proto/group.h"

#include "proto/builtin.h"
#include "proto/parser.h"

enum { MAX_MEMBERS = 1 << 16 };

bool group_is_next(const struct parser *parser)
{
    if (!token_is(&parser->lexer.token, "group"))
        return false;
    struct lexer ahead = parser->lexer;
    lexer_next(&ahead);
    if (ahead.token.kind == '%')
        return true;
    bool has_name = ahead.token.kind == TOKEN_WORD;
    lexer_next(&ahead);
    return has_name && ahead.token.kind == '=';
}

static bool is_in_member(const struct token *token)
{
    return token->kind == TOKEN_WORD || token->kind == TOKEN_NUMBER ||
           (token->kind > 0 && token->kind < TOKEN_END && strchr("%*?[]!^-", token->kind));
}

/* A glob is several tokens with nothing between them. */
static const char *parse_member(struct parser *parser)
{
    const struct token *token = &parser->lexer.token;
    const char *start = token->text, *end = start;
    if (!is_in_member(token) || token->kind == '!' || token->kind == '-')
        return parser_expected(parser, "a name, a glob or %GROUP");
    while (is_in_member(token) && token->text == end) {
        end += token->length;
        parser_take(parser);
    }
    return arena_substring(parser->maker->arena, start, end - start);
}

void group_parse(struct parser *parser)
{
    const struct token *token = &parser->lexer.token;
    struct scope *scope = parser->scope;
    size_t first = scope->groups.count;
    parser_take(parser);
    parser_accept(parser, '%');
    struct token name = *token;
    if (!parser_accept(parser, TOKEN_WORD))
        parser_expected(parser, "a name for the group");
    if (parser->fault || !parser_expect(parser, '='))
        return;
    const char *group = arena_substring(parser->maker->arena, name.text, name.length);
    bool has_parentheses = parser_accept(parser, '(');
    do {
        const char *member = parse_member(parser);
        if (member)
            VECTOR_PUSH(&scope->groups, (struct group_member){group, member});
        parser_accept(parser, ',');
    } while (!parser->fault && token->kind != ')' && token->kind != ';' && !token_ends_line(token));
    if (has_parentheses && !parser->fault)
        parser_expect(parser, ')');
    if (parser->fault)
        scope->groups.count = first;
}

static bool has_group(const struct scope *scope, const char *name)
{
    VECTOR_EACH (entry, &scope->groups)
        if (!strcmp(entry->group, name))
            return true;
    return false;
}

static void load_builtin(struct scope *builtin, const char *name)
{
    const char *text = builtin_find(BUILTIN_GROUP, name, strlen(name), builtin->maker.model->name);
    if (text && !has_group(builtin, name))
        items_parse(builtin,
                    &(struct item_source){.name = "built-in", .text = text, .size = strlen(text)});
}

struct expansion {
    string_list groups; /* those that have been named, each once, so that cycles do no harm */
    struct name_map named;
    string_list *members;
};

/* Returns whether the scope or one of its imports has the group. */
static bool add_members(struct expansion *expansion, const struct scope *scope, const char *name)
{
    bool found = false;
    for (size_t at = 0; at <= scope->imports.count; at++) {
        const struct scope *each = at ? scope->imports.items[at - 1] : scope;
        VECTOR_EACH (entry, &each->groups) {
            if (strcmp(entry->group, name) != 0)
                continue;
            found = true;
            const char *inner = entry->member + 1;
            if (*entry->member != '%')
                VECTOR_PUSH(expansion->members, entry->member);
            else if (!name_map_put(&expansion->named, inner, strlen(inner), expansion))
                VECTOR_PUSH(&expansion->groups, inner);
        }
    }
    return found;
}

struct error *group_expand(struct scope *const *scopes, size_t count, struct scope *builtin,
                           const char *name, string_list *members)
{
    enum { MAX_GROUPS = 1024 };
    struct expansion expansion = {.members = members};
    struct error *error = NULL;
    VECTOR_PUSH(&expansion.groups, name);
    name_map_put(&expansion.named, name, strlen(name), &expansion);
    for (size_t next = 0; next < expansion.groups.count && !error; next++) {
        const char *group = expansion.groups.items[next];
        load_builtin(builtin, group);
        bool found = add_members(&expansion, builtin, group);
        for (size_t i = 0; i < count; i++)
            found |= add_members(&expansion, scopes[i], group);
        if (!found)
            error =
                error_new("there is no group %%%.80s; use %%file, %%net, %%dns, %%lock, %%sleep, "
                          "%%process, %%memory or %%wait, or define it in a -F file",
                          group);
        else if (members->count > MAX_MEMBERS || expansion.groups.count > MAX_GROUPS)
            error = error_new("%%%.80s has more than %d members or %d groups; use globs", name,
                              MAX_MEMBERS, MAX_GROUPS);
    }
    VECTOR_FREE(&expansion.groups);
    name_map_free(&expansion.named);
    return error;
}
