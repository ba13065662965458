/* What --by splits the rows of a summary by. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "sink/display.h"

enum key_kind {
    KEY_ARGUMENT,
    KEY_RESULT,
    KEY_CALLER,
    KEY_STACK,
    KEY_MODULE,
    KEY_THREAD,
    KEY_PROCESS,
    KEY_LINE,
    KEY_STATEMENT,
    KEY_VARIABLE,
};

struct key {
    enum key_kind kind;
    const char *name;
    size_t argument;           /* counts from 0 */
    bool was_seen, was_missed; /* some call had it; some call lacked it */
};

typedef VECTOR(struct key) key_list;

/* Any name that is not known is taken for a variable's. `name` must outlive the list. */
struct error *keys_add(key_list *keys, const char *name);

/* Makes `statement` the first key, unless it is there. */
void keys_begin_with_statement(key_list *keys);

const struct key *keys_find(const key_list *keys, enum key_kind kind);

/* Other calls than statements have no place for their key. */
static inline bool key_applies(const struct key *key, const struct call *call)
{
    return key->kind != KEY_STATEMENT || call->statement;
}

struct key_writer {
    key_list *keys;
    const struct display *display;
    bool json;
    struct arena arena;
    struct buffer word;
};

/* The values of a call's keys: each after a space, or as the members of a JSON object. */
void key_writer_add(struct key_writer *writer, const struct call *call, struct buffer *out);

/* The value of one of them, as text. */
void key_writer_add_one(struct key_writer *writer, struct key *key, const struct call *call,
                        struct buffer *out);
void key_writer_free(struct key_writer *writer);
