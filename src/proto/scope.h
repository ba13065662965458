/* The names that one prototype file defines, and those that it can see. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"
#include "proto/build.h"

struct function {
    const struct prototype *prototype; /* NULL if it was withdrawn */
    const char *source;
};

struct group_member {
    const char *group, *member;
};

struct scope {
    struct type_maker maker;
    struct name_map functions, typedefs, tags;
    VECTOR(struct group_member) groups;
    VECTOR(struct scope *) imports; /* direct and indirect, strongest first */
    struct scope *outer;            /* where other typedefs come from; may be NULL */

    /* Parses items of the built-in set as they are asked for. */
    bool is_builtin;
    unsigned items_in_progress;
    struct reporter *reporter;
};

/* Both give NULL if there is none. Functions come from the scope and its imports alone. */
const struct function *scope_function(struct scope *scope, const char *name, size_t length);
const struct type *scope_typedef(struct scope *scope, const char *name, size_t length);

/* A typedef that is not built in. */
const struct type *scope_user_typedef(struct scope *scope, const char *name, size_t length);
const struct type *scope_tag(struct scope *scope, const char *name, size_t length);

void scope_import(struct scope *scope, struct scope *imported);
void scope_clear(struct scope *scope);
