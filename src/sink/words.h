/* The pieces of text that the formats share. All that they add is printable. */
#pragma once

#include "base/clock.h"
#include "decode/call.h"
#include "decode/render.h"

/* With the escapes of a string, but no quotes. */
void words_add_name(struct buffer *out, const char *name);

/* Seconds, padded to `width`, a point and six digits. */
void words_add_seconds(struct buffer *out, uint64_t ns, size_t width);

/* A point and the six digits of the microseconds, for less than a second. Needs 8 bytes. */
static inline char *words_put_fraction(char *at, uint32_t ns)
{
    /* All digits at once, in the lanes of one word: three pairs, then tens and units. */
    uint64_t two = ns / 10000000, four = ns / 100000, six = ns / 1000;
    uint64_t pairs = two | (four - two * 100) << 16 | (six - four * 100) << 32;
    uint64_t tens = (pairs * 103 >> 10) & 0x000f000f000fU;
    uint64_t text = (tens | (pairs - tens * 10) << 8 | 0x303030303030U) << 8 | '.';
    memcpy(at, &text, sizeof text);
    return at + strlen(".000000");
}

static inline void words_add_fraction(struct buffer *out, uint64_t ns)
{
    char *at = buffer_reserve(out, sizeof(uint64_t));
    out->size += words_put_fraction(at, ns % NS_PER_SECOND) - at;
}

/* Three digits or so and a unit: "12.5ms". */
void words_add_duration(struct buffer *out, uint64_t ns);

/* "ENOENT (No such file or directory)" */
void words_add_error(struct buffer *out, int number);

/* The function at `inlined` levels from the innermost; else "module+0x12", else the address. */
void words_add_function(struct buffer *out, const struct stack_frame *frame, size_t inlined);

/* "/srv/app.py:3" */
void words_add_line(struct buffer *out, const struct source_position *position);

/* "store (app.py:3)" */
void words_add_app_frame(struct buffer *out, const struct source_position *position);

/* " [name=value, name=value]", or nothing. */
void words_add_variables(struct buffer *out, const struct call *call, struct arena *arena,
                         const struct render_limits *limits);

/* " (name=value, name=value)", or nothing. */
void words_add_outputs(struct buffer *out, const struct call *call, struct arena *arena,
                       const struct render_limits *limits);

/* Each value, after a comma unless it is the first of its call. */
static inline void words_add_values(struct buffer *out, struct value_list values, bool is_first,
                                    const struct render_limits *limits)
{
    for (size_t i = 0; i < values.count; i++) {
        if (i || !is_first)
            buffer_add(out, ", ", 2);
        if (UNLIKELY(limits->verbose))
            render_value_name(&values.items[i], out);
        render_value(&values.items[i], limits, out);
    }
}

static inline void words_add_result(struct buffer *out, const struct value *result,
                                    const struct render_limits *limits)
{
    if (result->kind == VALUE_VOID)
        buffer_add_text(out, "<void>");
    else
        render_value(result, limits, out);
}

static inline size_t frame_function_count(const struct stack_frame *frame)
{
    return frame->location ? frame->location->count : 1;
}
