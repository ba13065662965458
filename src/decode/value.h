/* Turns the payloads of a call and its return into typed values. */
#pragma once

#include "base/arena.h"
#include "proto/type.h"

enum value_kind {
    VALUE_VOID,
    VALUE_UNKNOWN,    /* not captured, or the payload is damaged: shown as ? */
    VALUE_INTEGER,    /* `integer`, extended by its type's sign; the type and `lens` say more */
    VALUE_REAL,       /* `real` */
    VALUE_ADDRESS,    /* `integer`: a pointer that is not followed; 0 is nil */
    VALUE_UNREADABLE, /* `integer`: a pointer that could not be followed */
    VALUE_BYTES,      /* `bytes`: a string, or what `lens` says, or an integer past 64 bits */
    VALUE_ARRAY,      /* `items` */
    VALUE_STRUCT,     /* `items`, without the hidden fields */
    VALUE_TOO_DEEP,   /* recursion past the limit */
    VALUE_RECURSE,    /* points to the enclosing struct, `integer` levels up */
};

struct value {
    enum value_kind kind;
    enum lens lens; /* the one in force, which an enclosing type may have given */
    bool truncated; /* bytes or an array: there was more */
    const struct type *type;
    const char *name;     /* of its parameter or field, or NULL */
    const uint8_t *label; /* what -y has found, as in a PAYLOAD_NAME; or NULL */
    uint16_t label_size;
    union {
        uint64_t integer;
        struct {
            double real;
            const long double *exact; /* of a real wider than a double; else NULL */
        };
        struct {
            const uint8_t *bytes; /* into the payload or the arena */
            size_t size;
        };
        struct {
            const struct value *items;
            size_t count;
        };
    };
};

struct value_list {
    const struct value *items;
    size_t count;
};

/* Payloads are untrusted. Hidden parameters are left out, and a format is followed by the
 * arguments that it names. The values live as long as both the payload and the arena. */

/* The arguments that are shown at entry. */
struct value_list values_at_entry(const struct prototype *prototype, const uint8_t *payload,
                                  size_t size, struct arena *arena);

static inline bool value_is_null(const struct value *value)
{
    return value->kind == VALUE_ADDRESS && !value->integer;
}

/* The postponed arguments, as far as the entry knew them. */
struct value_list values_in_preview(const struct prototype *prototype, const uint8_t *payload,
                                    size_t size, struct arena *arena);

struct payloads {
    const uint8_t *entry, *returned;
    size_t entry_size, returned_size;
};

/* The postponed arguments, and the result. `outputs` may be NULL. */
struct value_list values_at_return(const struct prototype *prototype,
                                   const struct payloads *payloads, struct arena *arena,
                                   struct value *result, struct value_list *outputs);
