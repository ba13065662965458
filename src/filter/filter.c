#include "filter/filter.h"

#include "base/demangle.h"
#include "base/map.h"
#include "filter/clones.h"
#include "filter/rule.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum { MAX_SPELLINGS = 7, MAX_CLUES = 16 };

struct filter {
    filter_rule_list rules;
    struct name_map literals; /* the rules for one name, linked by next_of_name */
    size_t option_count;
    bool demangles;
};

struct filter_view {
    struct filter *filter;
    bool *applies; /* by the index of a rule */
    size_t rule_count;
    bool starts_literal[UCHAR_MAX + 1];
    filter_rule_list wildcards; /* those that apply and are not literal */
    string_list clues;
    bool lacks_clues;

    /* For the symbol at hand. */
    filter_rule_list matches;
    size_t *last_removal; /* by option: the index after that of its last matching "-" rule */
};

/* The ways to write a symbol. The first is the symbol itself, and the others are from malloc. */
struct spellings {
    const char *items[MAX_SPELLINGS];
    size_t count;
};

struct filter *filter_new(void)
{
    return NEW(struct filter);
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    VECTOR_EACH (rule, &filter->rules)
        filter_rule_free(*rule);
    VECTOR_FREE(&filter->rules);
    name_map_free(&filter->literals);
    free(filter);
}

/* A plain name, or the namespace that a pattern starts with, is spelled out when mangled. */
static char *clue_of(const struct pattern *pattern)
{
    if (pattern->kind != PATTERN_LITERAL && pattern->kind != PATTERN_GLOB)
        return NULL;
    const char *text = pattern->text;
    size_t length = strspn(text, IDENTIFIER);
    if (!length || strncmp(text, "std::", 5) == 0 ||
        (text[length] && strncmp(text + length, "::", 2) != 0))
        return NULL;
    return alloc_substring(text, length);
}

static address_t address_of(const struct pattern *pattern)
{
    char *end = NULL;
    bool is_number = pattern->kind == PATTERN_LITERAL && !strncasecmp(pattern->text, "0x", 2);
    address_t address = is_number ? strtoull(pattern->text, &end, 16) : 0;
    return end && !*end ? address : 0;
}

/* Keeps the rules from `first` on as one option, or drops them after an error. */
static struct error *finish_option(struct filter *filter, size_t first, struct error *error)
{
    if (error) {
        while (filter->rules.count > first)
            filter_rule_free(filter->rules.items[--filter->rules.count]);
        return error;
    }
    for (size_t i = first; i < filter->rules.count; i++) {
        struct filter_rule *rule = filter->rules.items[i];
        const char *name = rule->symbol.text;
        rule->index = i;
        rule->option = filter->option_count;
        rule->clue = clue_of(&rule->symbol);
        rule->address = address_of(&rule->symbol);
        if (rule->symbol.kind == PATTERN_LITERAL)
            rule->next_of_name = name_map_put(&filter->literals, name, strlen(name), rule);
    }
    filter->option_count++;
    return NULL;
}

struct error *filter_add(struct filter *filter, const char *text)
{
    size_t first = filter->rules.count;
    return finish_option(filter, first, filter_parse(text, &filter->rules));
}

struct error *filter_add_library(struct filter *filter, const char *text)
{
    size_t first = filter->rules.count;
    return finish_option(filter, first, filter_parse_library(text, &filter->rules));
}

struct error *filter_resolve_groups(struct filter *filter, struct filter_groups *groups)
{
    struct error *error = NULL;
    for (size_t i = 0; i < filter->rules.count && !error; i++) {
        struct filter_rule *rule = filter->rules.items[i];
        if (rule->symbol.kind != PATTERN_LITERAL || *rule->symbol.text != '%')
            continue;
        string_list members = {0};
        error = groups->expand(groups, rule->symbol.text + 1, &members);
        rule->is_group = true;
        VECTOR_EACH (member, &members) {
            if (strpbrk(*member, "*?["))
                VECTOR_PUSH(&rule->member_globs, *member);
            else
                name_map_put(&rule->member_names, *member, strlen(*member), rule);
        }
        VECTOR_FREE(&members);
    }
    return error;
}

void filter_match_demangled(struct filter *filter)
{
    filter->demangles = true;
}

bool filter_is_empty(const struct filter *filter)
{
    return !filter->option_count;
}

static bool matches_path(const struct filter_rule *rule, const char *path)
{
    if (rule->library_is_path && pattern_matches(&rule->library, path))
        return true;
    if (!rule->real_path)
        return false;
    if (!rule->glob_rest)
        return strcmp(rule->real_path, path) == 0;
    size_t length = strlen(rule->real_path);
    return strncmp(rule->real_path, path, length) == 0 &&
           fnmatch(rule->glob_rest, path + length, 0) == 0;
}

static bool matches_module(const struct filter_rule *rule, const struct filter_module *module)
{
    const struct pattern *library = &rule->library;
    if (library->text ? strcmp(library->text, "MAIN") == 0 : rule->address != 0)
        return module->is_main;
    if (!rule->library_is_path && pattern_matches(library, module->name))
        return true;
    if (!module->path || (!rule->library_is_path && !rule->real_path))
        return false;
    if (matches_path(rule, module->path))
        return true;
    char *real_path = realpath(module->path, NULL);
    bool matches = real_path && matches_path(rule, real_path);
    free(real_path);
    return matches;
}

static void view_add(struct filter_view *view, struct filter_rule *rule)
{
    view->applies[rule->index] = true;
    if (rule->symbol.kind == PATTERN_LITERAL && !rule->is_group)
        view->starts_literal[(unsigned char)rule->symbol.text[0]] = true;
    else
        VECTOR_PUSH(&view->wildcards, rule);
    if (rule->symbol.kind == PATTERN_ANY)
        return;
    if (rule->clue && view->clues.count < MAX_CLUES)
        VECTOR_PUSH(&view->clues, rule->clue);
    else
        view->lacks_clues = true;
}

struct filter_view *filter_view_new(struct filter *filter, const struct filter_module *module)
{
    if (filter_is_empty(filter))
        return NULL;
    struct filter_view *view = NEW(struct filter_view);
    view->filter = filter;
    view->rule_count = filter->rules.count;
    view->applies = alloc_zeroed(view->rule_count, sizeof *view->applies);
    view->last_removal = alloc_zeroed(filter->option_count, sizeof *view->last_removal);

    bool can_select = false;
    size_t emptied_option = SIZE_MAX; /* by a later rule that removes every symbol */
    for (size_t i = view->rule_count; i-- > 0;) {
        struct filter_rule *rule = filter->rules.items[i];
        if (rule->option == emptied_option || !matches_module(rule, module))
            continue;
        if (!rule->selects && rule->symbol.kind == PATTERN_ANY)
            emptied_option = rule->option;
        else
            view_add(view, rule);
        can_select |= rule->selects;
    }
    if (can_select)
        return view;
    filter_view_free(view);
    return NULL;
}

void filter_view_free(struct filter_view *view)
{
    if (!view)
        return;
    VECTOR_FREE(&view->wildcards);
    VECTOR_FREE(&view->clues);
    VECTOR_FREE(&view->matches);
    free(view->last_removal);
    free(view->applies);
    free(view);
}

static bool is_worth_demangling(struct filter_view *view, const char *symbol)
{
    if (!view->filter->demangles || symbol[0] != '_')
        return false;
    if (view->lacks_clues)
        return true;
    VECTOR_EACH (clue, &view->clues)
        if (strstr(symbol, *clue))
            return true;
    return false;
}

/* A copy without tags such as [abi:cxx11], which nobody writes. */
static char *without_abi_tags(const char *name)
{
    char *copy = alloc_string(name), *to = copy;
    while (*name) {
        const char *end = strncmp(name, "[abi:", 5) == 0 ? strchr(name, ']') : NULL;
        if (end)
            name = end + 1;
        else
            *to++ = *name++;
    }
    *to = '\0';
    return copy;
}

static void add_demangled(struct spellings *spellings, const char *symbol)
{
    char *bare = demangle(symbol, false);
    if (!bare)
        return;
    spellings->items[spellings->count++] = bare;
    char *full = demangle(symbol, true);
    if (full && strcmp(full, bare) != 0) {
        spellings->items[spellings->count++] = full;
        const char *after_result_type = strstr(full, bare);
        if (after_result_type && after_result_type != full)
            spellings->items[spellings->count++] = alloc_string(after_result_type);
        if (strstr(full, "[abi:"))
            spellings->items[spellings->count++] = without_abi_tags(full);
    } else {
        free(full);
    }
    if (strstr(bare, "[abi:"))
        spellings->items[spellings->count++] = without_abi_tags(bare);
}

static bool rule_matches(const struct filter_rule *rule, const char *name)
{
    if (!rule->is_group)
        return pattern_matches(&rule->symbol, name);
    VECTOR_EACH (glob, &rule->member_globs)
        if ((**glob == *name || strchr("*?[", **glob)) && fnmatch(*glob, name, 0) == 0)
            return true;
    return name_map_get(&rule->member_names, name, strlen(name));
}

static void find_matches(struct filter_view *view, const char *name)
{
    struct filter_rule *literal = view->starts_literal[(unsigned char)name[0]]
                                      ? name_map_get(&view->filter->literals, name, strlen(name))
                                      : NULL;
    for (; literal; literal = literal->next_of_name)
        if (literal->index < view->rule_count && view->applies[literal->index])
            VECTOR_PUSH(&view->matches, literal);
    VECTOR_EACH (rule, &view->wildcards)
        if (rule_matches(*rule, name))
            VECTOR_PUSH(&view->matches, *rule);
}

/* A matching rule selects unless a later one of the same option removes. */
static bool decide(struct filter_view *view)
{
    VECTOR_EACH (match, &view->matches) {
        size_t *last = &view->last_removal[(*match)->option];
        if (!(*match)->selects)
            *last = MAX(*last, (*match)->index + 1);
    }
    bool selected = false;
    VECTOR_EACH (match, &view->matches) {
        struct filter_rule *rule = *match;
        if (rule->selects && rule->index >= view->last_removal[rule->option])
            selected = rule->has_selected = true;
    }
    VECTOR_EACH (match, &view->matches)
        view->last_removal[(*match)->option] = 0;
    return selected;
}

/* Coming to a cold part is no call, so only a rule that asks for one selects it. */
static void keep_those_for_cold_parts(struct filter_view *view)
{
    size_t kept = 0;
    VECTOR_EACH (match, &view->matches)
        if (!(*match)->selects || ((*match)->symbol.text && strstr((*match)->symbol.text, "cold")))
            view->matches.items[kept++] = *match;
    view->matches.count = kept;
}

bool filter_view_selects(struct filter_view *view, const char *symbol)
{
    struct spellings spellings = {.items = {symbol}, .count = 1};
    size_t length = clone_origin_length(symbol);
    if (length)
        spellings.items[spellings.count++] = alloc_substring(symbol, length);
    if (is_worth_demangling(view, symbol))
        add_demangled(&spellings, spellings.items[spellings.count - 1]);
    view->matches.count = 0;
    for (size_t i = 0; i < spellings.count; i++)
        find_matches(view, spellings.items[i]);
    for (size_t i = 1; i < spellings.count; i++)
        free((void *)spellings.items[i]);
    if (view->matches.count && is_cold_part(symbol))
        keep_those_for_cold_parts(view);
    return decide(view);
}

bool filter_view_next_address(struct filter_view *view, size_t *at, address_t *address)
{
    while (*at < view->rule_count) {
        struct filter_rule *rule = view->filter->rules.items[(*at)++];
        *address = rule->address;
        if (rule->address && rule->selects && view->applies[rule->index])
            return rule->has_selected = true;
    }
    return false;
}

static bool option_has_selected(const struct filter *filter, size_t option)
{
    VECTOR_EACH (rule, &filter->rules)
        if ((*rule)->option == option && (*rule)->has_selected)
            return true;
    return false;
}

const char *filter_next_unmatched(const struct filter *filter, size_t *at)
{
    while (*at < filter->rules.count) {
        const struct filter_rule *rule = filter->rules.items[(*at)++];
        if (rule->selects && !rule->has_selected &&
            (rule->symbol.kind == PATTERN_LITERAL || !option_has_selected(filter, rule->option)))
            return rule->text;
    }
    return NULL;
}
