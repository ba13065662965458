/* Values as JSON. What comes out is valid UTF-8 without control characters. */
#pragma once

#include "decode/call.h"
#include "decode/render.h"

/* A string in which U+FFFD stands for each byte that is not UTF-8. */
void json_add_string(struct buffer *out, const char *text);

/* A string; a name that is not UTF-8 has the escapes of the text format. */
void json_add_name(struct buffer *out, const char *name);

void json_add_address(struct buffer *out, address_t address);
void json_add_value(struct buffer *out, const struct value *value,
                    const struct render_limits *limits);

/* "name":, after a comma unless it is the first. */
void json_add_key(struct buffer *out, const char *name, bool is_first);

/* A member that is not the first, with a name that needs no escapes. */
static inline void json_add_number(struct buffer *out, const char *name, uint64_t number)
{
    buffer_add_text(out, ",\"");
    buffer_add_text(out, name);
    buffer_add_text(out, "\":");
    buffer_add_unsigned(out, number);
}
