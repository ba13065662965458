#include "sink/text.h"

#include "decode/quick.h"
#include "sink/backtrace.h"
#include "sink/by_probe.h"
#include "sink/crash.h"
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

enum { SHORT_TEXT = 32 };

/* In a call's note. */
enum { NOTE_HAS_ARGUMENTS = 1 << 0, NOTE_STACK_SHOWN = 1 << 1 };

/* How a probe's lines are made. */
struct label {
    struct quick_plan arguments, result;
    size_t size, invisible;
    char text[]; /* up to the parenthesis, in at least SHORT_TEXT bytes */
};

struct text_sink {
    struct sink sink;
    struct display display;
    struct buffer *out;
    struct arena values, labels;
    by_probe labels_by_probe;
    bool has_prefix;

    struct call *open; /* whose line waits for its right half */
    size_t open_width;
    size_t invisible; /* bytes of colour in what is being added */

    uint32_t first_thread;
    uint64_t wall_offset_ns, previous_ns;
    bool has_previous;
    uint64_t shown_second;
    uint32_t shown_thread;
    struct buffer second_text, thread_text; /* each with room for SHORT_TEXT */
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

__attribute__((noinline)) static const struct label *make_label(struct text_sink *text,
                                                                const struct decoded_probe *probe)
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

    struct label *label = arena_zeroed(&text->labels, sizeof *label + MAX(name.size, SHORT_TEXT));
    quick_plans_make(probe->prototype, &label->arguments, &label->result);
    label->size = name.size;
    label->invisible = colour ? strlen(COLOUR_NAME COLOUR_NONE) : 0;
    memcpy(label->text, name.bytes, name.size);
    buffer_free(&name);
    return label;
}

static inline const struct label *label_of(struct text_sink *text,
                                           const struct decoded_probe *probe)
{
    void **slot = by_probe_slot(&text->labels_by_probe, probe);
    if (UNLIKELY(!*slot))
        *slot = (void *)make_label(text, probe);
    return *slot;
}

/* A copy of a fixed size needs no call. `bytes` has at least SHORT_TEXT. */
static inline void add_short(struct buffer *out, const char *bytes, size_t size)
{
    if (UNLIKELY(size > SHORT_TEXT)) {
        buffer_add(out, bytes, size);
        return;
    }
    memcpy(buffer_reserve(out, SHORT_TEXT), bytes, SHORT_TEXT);
    out->size += size;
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
    add_short(text->out, text->second_text.bytes, text->second_text.size);
    if (text->display.time_style != TIME_SECONDS)
        words_add_fraction(text->out, wall_ns);
}

static void set_thread(struct text_sink *text, uint32_t thread)
{
    bool is_bare = text->display.bare_thread_id;
    text->shown_thread = thread;
    text->thread_text.size = 0;
    buffer_add_text(&text->thread_text, is_bare ? "" : "[pid ");
    buffer_add_unsigned(&text->thread_text, thread);
    buffer_add_text(&text->thread_text, is_bare ? " " : "] ");
}

static void add_prefix(struct text_sink *text, uint32_t thread, uint64_t time_ns, address_t site)
{
    const struct display *display = &text->display;
    struct buffer *out = text->out;
    paint(text, COLOUR_QUIET);
    if (display->thread_ids) {
        if (thread != text->shown_thread)
            set_thread(text, thread);
        add_short(out, text->thread_text.bytes, text->thread_text.size);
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
        add_prefix(text, thread, time_ns, call->return_address);
    if (text->display.indent)
        buffer_add_repeated(text->out, ' ',
                            (size_t)text->display.indent * MIN(call->depth, MAX_INDENTED_DEPTH));
}

static inline void end_call_line(struct text_sink *text, struct call *call, bool with_stack)
{
    if (UNLIKELY(call->entry_variables.size ||
                 (call->outcome == CALL_RETURNED && call->return_variables.size))) {
        words_add_variables(text->out, call, &text->values, &text->display.limits);
        arena_reset(&text->values);
    }
    buffer_add_char(text->out, '\n');
    if (UNLIKELY(with_stack && display_has_stack(&text->display, call))) {
        backtrace_write(text->out, call, &text->display);
        call->note.number |= NOTE_STACK_SHOWN;
    }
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

    const struct label *label = label_of(text, call->probe);
    add_short(out, label->text, label->size);
    call->note.number = label->arguments.count ? NOTE_HAS_ARGUMENTS : 0;
    if (!quick_render(&label->arguments, &call->entry, &text->display.limits, out)) {
        struct value_list values = call_entry_values(call, &text->values);
        words_add_values(out, values, true, &text->display.limits);
        call->note.number = values.count ? NOTE_HAS_ARGUMENTS : 0;
        arena_reset(&text->values);
    }
    text->open = call;
    text->open_width = out->size - start - text->invisible - label->invisible;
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

static inline void add_duration(struct text_sink *text, const struct call *call)
{
    struct buffer *out = text->out;
    paint(text, COLOUR_QUIET);
    uint64_t ns = call_duration(call);
    if (LIKELY(ns < NS_PER_SECOND)) {
        char *at = mempcpy(buffer_reserve(out, SHORT_TEXT), " <0", 3);
        *words_put_fraction(at, ns) = '>';
        out->size += strlen(" <0.000000>");
    } else {
        buffer_add_text(out, " <");
        words_add_seconds(out, ns, 0);
        buffer_add_char(out, '>');
    }
    paint(text, COLOUR_NONE);
}

static void add_outcome(struct text_sink *text, const struct call *call)
{
    if (UNLIKELY(call->failed && call->error_number) && !text->display.limits.classic) {
        buffer_add_char(text->out, ' ');
        paint(text, COLOUR_ERROR);
        words_add_error(text->out, call->error_number);
        paint(text, COLOUR_NONE);
    }
    if (UNLIKELY(call->is_injected))
        buffer_add_text(text->out, " (injected)");
    if (text->display.durations)
        add_duration(text, call);
}

/* `width` is that of the line so far. */
static inline void add_equals(struct text_sink *text, size_t width)
{
    enum { SHORT_GAP = 2 * SHORT_TEXT };
    size_t taken = width + strlen(") =");
    size_t spaces = 1 + (text->display.align > taken ? text->display.align - taken : 0);
    char *at = buffer_reserve(text->out, spaces + SHORT_GAP + strlen(")= "));
    text->out->size += spaces + strlen(")= ");
    *at++ = ')';
    if (LIKELY(spaces <= SHORT_GAP))
        memset(at, ' ', SHORT_GAP);
    else
        memset(at, ' ', spaces);
    at[spaces] = '=';
    at[spaces + 1] = ' ';
}

/* The postponed arguments and the result. */
static void add_right_half(struct text_sink *text, const struct call *call, size_t width)
{
    const struct quick_plan *plan = &label_of(text, call->probe)->result;
    const struct render_limits *limits = &text->display.limits;
    struct buffer *out = text->out;
    size_t start = out->size;
    if (plan->applies && !call->is_span) {
        add_equals(text, width);
        if (LIKELY(quick_render(plan, &call->returned, limits, out)))
            return;
        out->size = start;
    }
    struct value result;
    words_add_values(out, call_return_values(call, &text->values, &result),
                     !(call->note.number & NOTE_HAS_ARGUMENTS), limits);
    add_equals(text, width + out->size - start);
    words_add_result(out, &result, limits);
    words_add_outputs(out, call, &text->values, limits);
    arena_reset(&text->values);
}

static void add_return(struct text_sink *text, struct call *call)
{
    size_t width = text->open_width;
    /* A goroutine that has stopped for us often goes on in another thread. Only -f tells that. */
    if (text->open != call || (call->thread != call->end_thread && text->display.thread_exits)) {
        break_line(text, unfinished, false);
        size_t start = text->out->size;
        text->invisible = 0;
        add_resumed(text, call);
        width = text->out->size - start - text->invisible;
    }
    add_right_half(text, call, width);
    add_outcome(text, call);
    end_call_line(text, call, true);
}

/* A call that ends without a return still owes its postponed arguments, its stack and its time. If
 * other lines have cut its own short, they get a line of their own. */
static void add_end(struct text_sink *text, struct call *call)
{
    const struct display *display = &text->display;
    bool is_classic = display->limits.classic;
    struct value_list late =
        is_classic ? (struct value_list){0} : call_preview_values(call, &text->values);
    bool owes_stack = display_has_stack(display, call) && !(call->note.number & NOTE_STACK_SHOWN);
    bool is_timed = call->was_left || call->was_found || display_times_open_call(display, call);
    bool owes_time = display->durations && is_timed && !is_classic;
    if (text->open != call) {
        if (call->inherited || is_classic || !(late.count || owes_stack || owes_time))
            return;
        break_line(text, unfinished, false);
        add_resumed(text, call);
        text->out->size -= !late.count;
        late = call_preview_values(call, &text->values); /* ending a line frees them */
    }
    words_add_values(text->out, late, !(call->note.number & NOTE_HAS_ARGUMENTS), &display->limits);
    paint(text, COLOUR_QUIET);
    buffer_add_text(text->out, call->outcome == CALL_NO_RETURN ? no_return : unfinished);
    paint(text, COLOUR_NONE);
    if (owes_time)
        add_duration(text, call);
    end_call_line(text, call, owes_stack);
}

static void leave(struct sink *sink, struct call *call)
{
    struct text_sink *text = text_of(sink);
    if (LIKELY(call->outcome == CALL_RETURNED)) {
        add_return(text, call);
    } else if (call->outcome == CALL_INSTANT && text->open == call) {
        buffer_add_char(text->out, ')');
        end_call_line(text, call, true);
    } else {
        add_end(text, call);
        arena_reset(&text->values);
    }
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
                   event->kind == EVENT_EXIT ? UINT64_MAX : event->pc);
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
    if (event->kind == EVENT_NAME)
        return;
    if (event->kind == EVENT_THREAD)
        note_thread(text, event->thread);
    if (event->kind == EVENT_START || event->kind == EVENT_THREAD || event->probe ||
        (event->kind == EVENT_SIGNAL && text->display.hide_signals))
        return;

    uint32_t thread = event->kind == EVENT_EXEC ? event->former_thread : event->thread;
    if (text->open && text->open->thread == thread && event->kind != EVENT_LOSS)
        break_line(text, no_return, true);
    if (event->kind != EVENT_EXIT || display_shows_exit(&text->display, event)) {
        break_line(text, unfinished, false);
        add_event_line(text, event);
        crash_write(text->out, event, &text->display);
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
    VECTOR_FREE(&text->labels_by_probe);
    buffer_free(&text->second_text);
    buffer_free(&text->thread_text);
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
    buffer_reserve(&text->second_text, SHORT_TEXT);
    buffer_reserve(&text->thread_text, SHORT_TEXT);
    set_thread(text, 0);
    return &text->sink;
}
