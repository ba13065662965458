/* What -y has found out about a value. */
#include "base/demangle.h"
#include "decode/render_parts.h"
#include "record/name.h"

char *render_label_text(const struct value *value, const struct render_limits *limits)
{
    struct buffer text = {0};
    name_add_text(value->label, value->label_size, &text);
    buffer_text(&text);
    char *plain = limits->demangles && *text.bytes == '_' ? demangle(text.bytes, true) : NULL;
    if (plain)
        buffer_free(&text);
    return plain ? plain : text.bytes;
}

void render_label(const struct value *value, const struct render_limits *limits, struct buffer *out)
{
    char *text = render_label_text(value, limits);
    buffer_add_char(out, '<');
    render_name(text, out);
    buffer_add_char(out, '>');
    free(text);
}
