/* What render.c hands on. */
#pragma once

#include "decode/render.h"

/* What stands inside brackets and braces. */
static inline const char *render_padding(const struct render_limits *limits)
{
    return limits->classic ? "" : " ";
}

/* render_text.c */
void render_name(const char *name, struct buffer *out);
void render_character(uint64_t code, size_t size, struct buffer *out);
void render_string(const uint8_t *bytes, size_t size, size_t character_size, struct buffer *out);

/* With `is_cut`, a character that the end has cut short is left out. */
void render_utf8(const uint8_t *bytes, size_t size, bool is_cut, struct buffer *out);

/* render_label.c */
void render_label(const struct value *value, const struct render_limits *limits,
                  struct buffer *out);

/* render_number.c */
void render_integer(const struct value *value, struct buffer *out);
void render_long_integer(const struct value *value, struct buffer *out);
void render_real(const struct value *value, bool is_classic, struct buffer *out);
void render_descriptors(const uint8_t *bytes, size_t size, struct buffer *out);
void render_bits(const uint8_t *bytes, size_t size, struct buffer *out);

static inline bool bit_is_set(const uint8_t *bytes, size_t bit)
{
    return bytes[bit / 8] >> bit % 8 & 1;
}

bool bits_are_mostly_set(const uint8_t *bytes, size_t size);

/* render_system.c. Those that return false have written nothing: the value is not valid. */
void render_signal_set(const uint8_t *bytes, size_t size, struct buffer *out);
void render_sockaddr(const uint8_t *bytes, size_t size, const char *padding, struct buffer *out);
bool render_date(int64_t seconds, struct buffer *out);
bool render_seconds(const struct value *pair, struct buffer *out);
