/* Folded stacks: "outer;inner WEIGHT" on each line. */
#include "sink/profile.h"

static void add_stack(struct buffer *out, const struct profile_node *node)
{
    if (node->depth > 1) {
        add_stack(out, node->parent);
        buffer_add_char(out, ';');
    }
    for (const char *at = node->name->text; *at; at++) {
        if (*at == ';')
            buffer_add_text(out, "\\073");
        else
            buffer_add_char(out, *at);
    }
}

void folded_write(const struct profile *profile, const struct display *display)
{
    struct buffer *out = &display->output->buffer;
    VECTOR_EACH (node, &profile->nodes) {
        uint64_t weight = profile_weight(profile, *node);
        if (!weight)
            continue;
        add_stack(out, *node);
        buffer_add_char(out, ' ');
        buffer_add_unsigned(out, weight);
        buffer_add_char(out, '\n');
        display_commit(display);
    }
}
