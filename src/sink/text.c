#include "sink/text.h"

#include "sink/backtrace.h"
#include "sink/by_probe.h"
#include "sink/words.h"

#include <sys/wait.h>

/* Deeper calls are not indented further, so that a line has a bounded size. */
enum { MAX_INDENTED_DEPTH = 1000 };

#define COLOUR_NAME "\033[1m"
#define COLOUR_QUIET "\033[2m"
#define COLOUR_ERROR "\033[31m"
#define COLOUR_EVENT "\033[33m"
#define COLOUR_NONE "\033[m"

static const char unfinished[] = " <unfinished ...>", no_return[] = " <no return ...>";

/* How a probe's line begins, up to its parenthesis. */
struct label {
    size_t size, invisible;
    char text[];
};

struct text_sink {
    struct sink sink;
    struct display display;
    struct buffer *out;
    struct arena values, labels;
    by_probe label_of;
    bool has_prefix;

    const struct call *open; /* whose line waits for its right half */
    size_t open_width;
    size_t invisible; /* bytes of colour in what is being added */

    uint32_t first_thread;
    uint64_t wall_offset_ns, previous_ns;
    bool has_previous;
    uint64_t shown_second;
    struct buffer second_text;
};

static struct text_sink *text_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct text_sink, sink);
}

static inline void paint(struct text_sink *text, const char *colour)
{
    if (UNLIKELY(text->display.colour)) {
        buffer_add_text(text->out, colour);
        text->invisible += strlen(colour);
    }
}

static const struct label *make_label(struct text_sink *text, const struct probe *probe)
{
    const struct probe_definition *definition = &probe->definition;
    bool qualified = definition->qualified && !text->display.bare_names;
    bool colour = text->display.colour;
    struct buffer name = {0};
    if (qualified && definition->kind == PROBE_IMPORT) {
        words_add_name(&name, definition->caller);
        buffer_add_text(&name, "->");
    }
    buffer_add_text(&name, colour ? COLOUR_NAME : "");
    words_add_name(&name, probe->name);
    buffer_add_text(&name, colour ? COLOUR_NONE : "");
    if (definition->kind == PROBE_SYSCALL) {
        buffer_add_text(&name, "@SYS");
    } else if (qualified && definition->kind == PROBE_ENTRY) {
        buffer_add_char(&name, '@');
        words_add_name(&name, definition->module);
    }
    buffer_add_char(&name, '(');

    struct label *label = arena_take(&text->labels, sizeof *label + name.size);
    label->size = name.size;
    label->invisible = colour ? strlen(COLOUR_NAME COLOUR_NONE) : 0;
    memcpy(label->text, name.bytes, name.size);
    buffer_free(&name);
    return label;
}

static void set_second(struct text_sink *text, uint64_t second)
{
    struct tm parts = {0};
    text->shown_second = second;
    text->second_text.size = 0;
    if (text->display.time_style == TIME_EPOCH) {
        buffer_add_unsigned(&text->second_text, second);
        return;
    }
    localtime_r(&(time_t){(time_t)second}, &parts);
    buffer_add_format(&text->second_text, "%02d:%02d:%02d", parts.tm_hour, parts.tm_min,
                      parts.tm_sec);
}

static void add_time(struct text_sink *text, uint64_t time_ns)
{
    if (text->display.time_style == TIME_RELATIVE) {
        bool is_later = text->has_previous && time_ns > text->previous_ns;
        words_add_seconds(text->out, is_later ? time_ns - text->previous_ns : 0, 3);
        text->previous_ns = time_ns;
        text->has_previous = true;
        return;
    }
    uint64_t wall_ns = time_ns + text->wall_offset_ns;
    if (UNLIKELY(wall_ns / NS_PER_SECOND != text->shown_second))
        set_second(text, wall_ns / NS_PER_SECOND);
    buffer_add(text->out, text->second_text.bytes, text->second_text.size);
    if (text->display.time_style != TIME_SECONDS)
        words_add_fraction(text->out, wall_ns);
}

static void add_prefix(struct text_sink *text, uint32_t thread, uint64_t time_ns, address_t site)
{
    const struct display *display = &text->display;
    struct buffer *out = text->out;
    paint(text, COLOUR_QUIET);
    if (display->thread_ids && display->bare_thread_id) {
        buffer_add_unsigned(out, thread);
        buffer_add_char(out, ' ');
    } else if (display->thread_ids) {
        buffer_add_text(out, "[pid ");
        buffer_add_unsigned(out, thread);
        buffer_add_text(out, "] ");
    }
    if (display->time_style != TIME_NONE) {
        add_time(text, time_ns);
        buffer_add_char(out, ' ');
    }
    if (display->addresses) {
        buffer_add_text(out, "[0x");
        buffer_add_hex(out, site);
        buffer_add_text(out, "] ");
    }
    paint(text, COLOUR_NONE);
}

static inline void begin_call_line(struct text_sink *text, const struct call *call, uint32_t thread,
                                   uint64_t time_ns)
{
    if (text->has_prefix)
        add_prefix(text, thread, time_ns, call->site);
    if (text->display.indent)
        buffer_add_repeated(text->out, ' ',
                            (size_t)text->display.indent * MIN(call->depth, MAX_INDENTED_DEPTH));
}

static inline void end_call_line(struct text_sink *text, const struct call *call, bool with_stack)
{
    if (UNLIKELY(call->entry_variables.size ||
                 (call->outcome == CALL_RETURNED && call->return_variables.size)))
        words_add_variables(text->out, call, &text->values, &text->display.limits);
    buffer_add_char(text->out, '\n');
    if (UNLIKELY(with_stack && call->stack_size))
        backtrace_write(text->out, call->stack, display_stack_size(&text->display, call));
    text->open = NULL;
}

/* Ends the open line before its result. A call that may never get one shows its stack now. */
static void break_line(struct text_sink *text, const char *reason, bool with_stack)
{
    if (!text->open)
        return;
    paint(text, COLOUR_QUIET);
    buffer_add_text(text->out, reason);
    paint(text, COLOUR_NONE);
    end_call_line(text, text->open, with_stack);
}

static void enter(struct sink *sink, struct call *call)
{
    struct text_sink *text = text_of(sink);
    struct buffer *out = text->out;
    if (text->open)
        break_line(text, unfinished, false);
    size_t start = out->size;
    text->invisible = 0;
    begin_call_line(text, call, call->thread, call->start_ns);

    void **slot = by_probe_slot(&text->label_of, call->probe);
    if (UNLIKELY(!*slot))
        *slot = (void *)make_label(text, call->probe);
    const struct label *label = *slot;
    buffer_add(out, label->text, label->size);

    struct value_list values = call_entry_values(call, &text->values);
    words_add_values(out, values, true, &text->display.limits);
    call->note.number = values.count;
    text->open = call;
    text->open_width = out->size - start - text->invisible - label->invisible;
    arena_reset(&text->values);
    display_commit(&text->display);
}

static void add_resumed(struct text_sink *text, const struct call *call)
{
    begin_call_line(text, call, call->end_thread, call->end_ns);
    buffer_add_text(text->out, "<... ");
    paint(text, COLOUR_NAME);
    words_add_name(text->out, call->probe->name);
    paint(text, COLOUR_NONE);
    buffer_add_text(text->out, " resumed> ");
}

static void add_outcome(struct text_sink *text, const struct call *call, const struct value *result)
{
    struct buffer *out = text->out;
    words_add_result(out, result, &text->display.limits);
    if (UNLIKELY(call->failed && call->error_number)) {
        buffer_add_char(out, ' ');
        paint(text, COLOUR_ERROR);
        words_add_error(out, call->error_number);
        paint(text, COLOUR_NONE);
    }
    if (text->display.durations) {
        paint(text, COLOUR_QUIET);
        buffer_add_text(out, " <");
        words_add_seconds(out, call_duration(call), 0);
        buffer_add_char(out, '>');
        paint(text, COLOUR_NONE);
    }
}

static void add_return(struct text_sink *text, const struct call *call)
{
    struct buffer *out = text->out;
    bool resumes = text->open != call || call->thread != call->end_thread;
    if (resumes)
        break_line(text, unfinished, false);
    size_t start = out->size;
    text->invisible = 0;
    if (resumes)
        add_resumed(text, call);

    struct value result;
    struct value_list late = call_return_values(call, &text->values, &result);
    words_add_values(out, late, !call->note.number, &text->display.limits);

    size_t width = (resumes ? 0 : text->open_width) + out->size - start - text->invisible;
    size_t taken = width + strlen(") =");
    size_t spaces = 1 + (text->display.align > taken ? text->display.align - taken : 0);
    buffer_add_char(out, ')');
    buffer_add_repeated(out, ' ', spaces);
    buffer_add_text(out, "= ");
    add_outcome(text, call, &result);
    end_call_line(text, call, true);
}

static void leave(struct sink *sink, struct call *call)
{
    struct text_sink *text = text_of(sink);
    if (LIKELY(call->outcome == CALL_RETURNED)) {
        add_return(text, call);
    } else if (text->open != call) {
        return;
    } else if (call->outcome == CALL_INSTANT) {
        buffer_add_char(text->out, ')');
        end_call_line(text, call, true);
    } else {
        break_line(text, call->outcome == CALL_NO_RETURN ? no_return : unfinished, true);
    }
    arena_reset(&text->values);
    display_commit(&text->display);
}

static void add_signal(struct buffer *out, int number)
{
    buffer_add_text(out, "--- ");
    render_signal(number, out);
    buffer_add_format(out, " (%s) ---", strsignal(number));
}

static void add_exit(struct buffer *out, int status)
{
    if (WIFSIGNALED(status)) {
        buffer_add_text(out, "+++ killed by ");
        render_signal(WTERMSIG(status), out);
        buffer_add_text(out, " +++");
    } else {
        buffer_add_format(out, "+++ exited (status %d) +++", WEXITSTATUS(status));
    }
}

static void add_event_line(struct text_sink *text, const struct event *event)
{
    struct buffer *out = text->out;
    if (text->has_prefix)
        add_prefix(text, event->thread, event->time_ns,
                   event->kind == EVENT_EXIT ? UINT64_MAX : event->site);
    paint(text, COLOUR_EVENT);
    if (event->kind == EVENT_SIGNAL) {
        add_signal(out, event->code);
    } else if (event->kind == EVENT_EXIT) {
        add_exit(out, event->code);
    } else if (event->kind == EVENT_EXEC) {
        buffer_add_text(out, "--- Called exec() ---");
    } else {
        buffer_add_text(out, "--- Lost ");
        buffer_add_unsigned(out, event->count);
        buffer_add_text(out, event->count == 1 ? " call ---" : " calls ---");
    }
    paint(text, COLOUR_NONE);
    buffer_add_char(out, '\n');
}

static void note_thread(struct text_sink *text, uint32_t thread)
{
    if (!text->first_thread)
        text->first_thread = thread;
    else if (thread != text->first_thread)
        text->has_prefix = text->display.thread_ids = true;
}

static void event(struct sink *sink, const struct event *event)
{
    struct text_sink *text = text_of(sink);
    if (event->kind == EVENT_START)
        text->wall_offset_ns = event->wall_ns - event->time_ns;
    if (event->kind == EVENT_THREAD)
        note_thread(text, event->thread);
    if (event->kind == EVENT_START || event->kind == EVENT_THREAD || event->kind == EVENT_TOTALS ||
        (event->kind == EVENT_SIGNAL && text->display.hide_signals))
        return;

    uint32_t thread = event->kind == EVENT_EXEC ? event->former_thread : event->thread;
    if (text->open && text->open->thread == thread && event->kind != EVENT_LOSS)
        break_line(text, no_return, true);
    if (event->kind != EVENT_EXIT || display_shows_exit(&text->display, event)) {
        break_line(text, unfinished, false);
        add_event_line(text, event);
    }
    display_commit(&text->display);
}

static void flush(struct sink *sink, bool end_line)
{
    struct text_sink *text = text_of(sink);
    if (end_line)
        break_line(text, unfinished, false);
    display_flush(&text->display);
}

static void release(struct sink *sink)
{
    struct text_sink *text = text_of(sink);
    arena_free(&text->values);
    arena_free(&text->labels);
    VECTOR_FREE(&text->label_of);
    buffer_free(&text->second_text);
    free(text);
}

struct sink *text_sink_new(const struct display *display)
{
    struct text_sink *text = NEW(struct text_sink);
    text->sink = (struct sink){
        .enter = enter, .leave = leave, .event = event, .flush = flush, .free = release};
    text->display = *display;
    text->out = &display->output->buffer;
    text->has_prefix = display->thread_ids || display->time_style || display->addresses;
    text->shown_second = UINT64_MAX;
    return &text->sink;
}
