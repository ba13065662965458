/* Values as ltrace writes them. What comes out is printable, whatever the tracee held. */
#pragma once

#include "base/buffer.h"
#include "decode/value.h"

/* A number of unknown type that is further from 0 is shown in hexadecimal. */
enum { MAX_GUESSED_DECIMAL = 10000 };

/* Values captured under higher limits are cut to these. */
struct render_limits {
    uint32_t string; /* -s */
    uint32_t array;  /* -A */
    bool classic;    /* --classic: only the forms that ltrace 0.8.1 has */
    bool verbose;    /* -v: with names, and with UTF-8 as text */
    uint32_t path;   /* the limit for a path, if it is above `string` */
    bool demangles;  /* the labels of -y */
};

/* How many characters of a string are shown. */
static inline uint32_t render_string_limit(const struct render_limits *limits,
                                           const struct type *string)
{
    return string && string->is_path ? MAX(limits->string, limits->path) : limits->string;
}

/* "name=", if it has one. */
void render_value_name(const struct value *value, struct buffer *out);

void render_value(const struct value *value, const struct render_limits *limits,
                  struct buffer *out);

/* A value's label, not escaped. The caller frees it. */
char *render_label_text(const struct value *value, const struct render_limits *limits);

/* "SIGTERM", "SIGRTMIN+2", or the number. */
void render_signal(int number, struct buffer *out);

/* "ENOENT", the kernel's "ERESTARTSYS", or NULL; and its description. */
const char *errno_name(int number);
const char *errno_description(int number);
