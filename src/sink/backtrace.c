#include "sink/backtrace.h"

#include "sink/words.h"

static void add_source(struct buffer *out, const struct source_position *position)
{
    if (!*position->file)
        return;
    buffer_add_char(out, '\t');
    words_add_name(out, position->file);
    buffer_add_char(out, ':');
    buffer_add_unsigned(out, position->line);
    buffer_add_char(out, ':');
    buffer_add_unsigned(out, position->column);
    buffer_add_char(out, '\n');
}

static void add_address(struct buffer *out, address_t address)
{
    buffer_add_text(out, " [");
    buffer_add_hex(out, address);
    buffer_add_text(out, "]\n");
}

static void add_frame(struct buffer *out, const struct stack_frame *frame)
{
    const struct location *location = frame->location;
    if (!frame->address) {
        buffer_add_text(out, " > [...]\n");
        return;
    }
    if (!location || !*location->module) {
        buffer_add_text(out, " > [unknown]");
        add_address(out, frame->address);
        return;
    }
    for (size_t i = 0; i < location->count; i++) {
        buffer_add_text(out, " > ");
        words_add_name(out, location->module);
        buffer_add_char(out, '(');
        words_add_name(out, location->positions[i].function);
        if (i + 1 < location->count) {
            buffer_add_text(out, ") [inlined]\n");
        } else {
            buffer_add_text(out, "+0x");
            buffer_add_hex(out, location->offset);
            buffer_add_char(out, ')');
            add_address(out, frame->address);
        }
        add_source(out, &location->positions[i]);
    }
}

void backtrace_write(struct buffer *out, const struct call *call, const struct display *display)
{
    for (size_t i = 0; i < display_stack_size(display, call); i++)
        add_frame(out, &call->stack[i]);
    for (size_t i = 0; i < display_app_size(display, call); i++) {
        buffer_add_text(out, " > ");
        words_add_app_frame(out, call->stack[call->stack_size + i].location->positions);
        buffer_add_char(out, '\n');
    }
    buffer_add_char(out, '\n');
}
