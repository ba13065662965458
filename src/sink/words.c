#include "sink/words.h"

void words_add_name(struct buffer *out, const char *name)
{
    static const char escaped[] = "\a\b\t\n\v\f\r\\", letters[] = "abtnvfr\\";
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (*at >= ' ' && *at <= '~' && *at != '\\') {
            buffer_add_char(out, (char)*at);
            continue;
        }
        const char *special = strchr(escaped, *at);
        char octal[] = {'0' + (*at >> 6), '0' + (*at >> 3 & 7), '0' + (*at & 7)};
        buffer_add_char(out, '\\');
        buffer_add(out, special ? &letters[special - escaped] : octal, special ? 1 : sizeof octal);
    }
}

void words_add_seconds(struct buffer *out, uint64_t ns, size_t width)
{
    buffer_add_padded(out, ns / NS_PER_SECOND, width, ' ');
    words_add_fraction(out, ns);
}

void words_add_duration(struct buffer *out, uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double amount = (double)ns;
    size_t unit = 0;
    for (; amount >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1000;
    int decimals = !unit || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
    buffer_add_format(out, "%.*f%s", decimals, amount, units[unit]);
}

void words_add_error(struct buffer *out, int number)
{
    const char *name = errno_name(number);
    if (!name) {
        buffer_add_text(out, "(errno ");
        buffer_add_signed(out, number);
    } else {
        buffer_add_text(out, name);
        buffer_add_text(out, " (");
        buffer_add_text(out, errno_description(number));
    }
    buffer_add_char(out, ')');
}

void words_add_function(struct buffer *out, const struct stack_frame *frame, size_t inlined)
{
    const struct location *location = frame->location;
    if (location && *location->positions[inlined].function) {
        words_add_name(out, location->positions[inlined].function);
    } else if (location && *location->module) {
        words_add_name(out, location->module);
        buffer_add_text(out, "+0x");
        buffer_add_hex(out, location->offset);
    } else if (frame->address) {
        buffer_add_text(out, "0x");
        buffer_add_hex(out, frame->address);
    } else {
        buffer_add_text(out, "[...]");
    }
}

void words_add_line(struct buffer *out, const struct source_position *position)
{
    words_add_name(out, position->file);
    buffer_add_char(out, ':');
    buffer_add_unsigned(out, position->line);
}

void words_add_app_frame(struct buffer *out, const struct source_position *position)
{
    /* The name of evaluated code may quote a path, as in "(eval at /srv/app.rb:3)". */
    const char *slash = strchr("(<", *position->file) ? NULL : strrchr(position->file, '/');
    words_add_name(out, *position->function ? position->function : "?");
    buffer_add_text(out, " (");
    words_add_line(out, &(struct source_position){.file = slash ? slash + 1 : position->file,
                                                  .line = position->line});
    buffer_add_char(out, ')');
}

void words_add_outputs(struct buffer *out, const struct call *call, struct arena *arena,
                       const struct render_limits *limits)
{
    struct value_list outputs =
        limits->classic ? (struct value_list){0} : call_outputs(call, arena);
    size_t shown = 0;
    for (size_t i = 0; i < outputs.count; i++) {
        if (value_is_null(&outputs.items[i]))
            continue;
        buffer_add_text(out, shown++ ? ", " : " (");
        render_value_name(&outputs.items[i], out);
        render_value(&outputs.items[i], limits, out);
    }
    buffer_add_text(out, shown ? ")" : "");
}

void words_add_variables(struct buffer *out, const struct call *call, struct arena *arena,
                         const struct render_limits *limits)
{
    struct named_values values;
    call_variables(call, arena, &values);
    for (size_t i = 0; i < values.count; i++) {
        buffer_add_text(out, i ? ", " : " [");
        words_add_name(out, values.items[i].name);
        buffer_add_char(out, '=');
        render_value(&values.items[i].value, limits, out);
    }
    buffer_add_text(out, values.count ? "]" : "");
}
