/* Groups: named sets of functions and system calls, which any prototype file may add to. */
#pragma once

#include "proto/scope.h"

struct parser;

/* Stands at an item that begins "group NAME =". */
bool group_is_next(const struct parser *parser);
void group_parse(struct parser *parser);

/* Appends the names and globs that `scopes` and the built-in set have in the group, and in the
 * groups that it names. They live as long as the scopes' arena. */
struct error *group_expand(struct scope *const *scopes, size_t count, struct scope *builtin,
                           const char *name, string_list *members);
