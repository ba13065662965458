#include "proto/scope.h"

#include "proto/builtin.h"
#include "proto/items.h"

#include <string.h>

enum { MAX_ITEMS_IN_PROGRESS = 32 };

static void *own_or_imported(struct scope *scope, size_t map_offset, const char *name,
                             size_t length)
{
    void *found = NULL;
    for (size_t at = 0; !found && at <= scope->imports.count; at++) {
        const char *owner = (const char *)(at ? scope->imports.items[at - 1] : scope);
        found = name_map_get((const struct name_map *)(owner + map_offset), name, length);
    }
    return found;
}

static void *visible(struct scope *scope, size_t map_offset, const char *name, size_t length)
{
    void *found = NULL;
    for (; !found && scope && !scope->is_builtin; scope = scope->outer)
        found = own_or_imported(scope, map_offset, name, length);
    return found;
}

static void *builtin(struct scope *scope, enum builtin_kind kind, const char *name, size_t length)
{
    struct name_map *map = kind == BUILTIN_TYPEDEF ? &scope->typedefs : &scope->functions;
    void *found = name_map_get(map, name, length);
    if (found || scope->items_in_progress >= MAX_ITEMS_IN_PROGRESS)
        return found;
    const char *text = builtin_find(kind, name, length, scope->maker.model->name);
    if (!text)
        return NULL;
    scope->items_in_progress++;
    items_parse(scope, &(struct item_source){.name = "built-in",
                                             .text = text,
                                             .size = strlen(text),
                                             .reporter = scope->reporter});
    scope->items_in_progress--;
    return name_map_get(map, name, length);
}

const struct function *scope_function(struct scope *scope, const char *name, size_t length)
{
    const struct function *function =
        scope->is_builtin ? builtin(scope, BUILTIN_FUNCTION, name, length)
                          : own_or_imported(scope, offsetof(struct scope, functions), name, length);
    return function && function->prototype ? function : NULL;
}

const struct type *scope_user_typedef(struct scope *scope, const char *name, size_t length)
{
    return visible(scope, offsetof(struct scope, typedefs), name, length);
}

const struct type *scope_typedef(struct scope *scope, const char *name, size_t length)
{
    const struct type *type = scope_user_typedef(scope, name, length);
    while (scope && !scope->is_builtin)
        scope = scope->outer;
    return type || !scope ? type : builtin(scope, BUILTIN_TYPEDEF, name, length);
}

const struct type *scope_tag(struct scope *scope, const char *name, size_t length)
{
    return visible(scope, offsetof(struct scope, tags), name, length);
}

static void import_one(struct scope *scope, struct scope *imported)
{
    VECTOR_EACH (known, &scope->imports)
        if (*known == imported)
            return;
    VECTOR_PUSH(&scope->imports, imported);
}

void scope_import(struct scope *scope, struct scope *imported)
{
    import_one(scope, imported);
    VECTOR_EACH (indirect, &imported->imports)
        import_one(scope, *indirect);
}

void scope_clear(struct scope *scope)
{
    name_map_free(&scope->functions);
    name_map_free(&scope->typedefs);
    name_map_free(&scope->tags);
    VECTOR_FREE(&scope->groups);
    VECTOR_FREE(&scope->imports);
}
