/* Reads the items of a prototype file into a scope. */
#pragma once

#include "proto/scope.h"

struct item_source {
    const char *name; /* for messages */
    const char *text; /* UTF-8, with lines that end in LF */
    size_t size;
    struct reporter *reporter;

    /* Finds and reads the file that an import names. May be NULL. */
    struct error *(*import)(void *context, const char *name, struct scope **imported);
    void *context;

    /* Plain C, which does not say what is behind a pointer: only text is followed. */
    bool is_header;
};

/* Reports and skips each bad item. Returns the last good prototype, or NULL. */
const struct prototype *items_parse(struct scope *scope, const struct item_source *source);

/* `text` is one type and nothing else. */
struct error *items_parse_type(struct scope *scope, const char *text, const struct type **type);
