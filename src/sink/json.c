#include "sink/json.h"

#include "sink/crash.h"
#include "sink/json_value.h"

#include <sys/wait.h>

struct json_sink {
    struct sink sink;
    const struct display *display;
    struct arena values;
    uint64_t wall_offset_ns;
};

static struct json_sink *json_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct json_sink, sink);
}

const char *json_type_of(const struct decoded_probe *probe)
{
    enum probe_kind kind = probe->definition.kind;
    return kind == PROBE_SYSCALL ? "syscall" : kind == PROBE_USDT ? "probe" : "call";
}

static void add_if_known(struct buffer *out, const char *key, const char *name)
{
    if (!*name)
        return;
    json_add_key(out, key, false);
    json_add_name(out, name);
}

static void add_position(struct buffer *out, const struct location *location, size_t at)
{
    const struct source_position *position = &location->positions[at];
    add_if_known(out, "module", location->module);
    add_if_known(out, "function", position->function);
    if (at + 1 < location->count)
        buffer_add_text(out, ",\"inlined\":true");
    else if (*location->module)
        json_add_number(out, "offset", location->offset);
    add_if_known(out, "file", position->file);
    if (*position->file) {
        json_add_number(out, "line", position->line);
        json_add_number(out, "column", position->column);
    }
}

static void add_stack(struct buffer *out, const struct stack_frame *frames, size_t count)
{
    buffer_add_text(out, ",\"stack\":[");
    for (size_t i = 0; i < count; i++) {
        const struct location *location = frames[i].location;
        for (size_t at = 0; at < (location ? location->count : 1); at++) {
            buffer_add_text(out, i || at ? ",{\"address\":" : "{\"address\":");
            if (frames[i].address)
                json_add_address(out, frames[i].address);
            else
                buffer_add_text(out, "null");
            if (location)
                add_position(out, location, at);
            buffer_add_char(out, '}');
        }
    }
    buffer_add_char(out, ']');
}

void json_add_app_frame(struct buffer *out, const char *language,
                        const struct source_position *position)
{
    buffer_add_text(out, "{\"language\":");
    json_add_name(out, language);
    json_add_key(out, "function", false);
    json_add_name(out, position->function);
    add_if_known(out, "file", position->file);
    json_add_number(out, "line", position->line);
    buffer_add_char(out, '}');
}

static void add_app_stack(struct buffer *out, const struct stack_frame *frames, size_t count)
{
    buffer_add_text(out, ",\"app_stack\":[");
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(out, i ? "," : "");
        json_add_app_frame(out, frames[i].location->module, frames[i].location->positions);
    }
    buffer_add_char(out, ']');
}

void json_add_stacks(struct buffer *out, const struct call *call, const struct display *display)
{
    if (display_stack_size(display, call))
        add_stack(out, call->stack, display_stack_size(display, call));
    if (display_app_size(display, call))
        add_app_stack(out, call->stack + call->stack_size, display_app_size(display, call));
}

static void add_failure(struct buffer *out, int number)
{
    buffer_add_text(out, ",\"failed\":true");
    if (number && errno_name(number))
        add_if_known(out, "errno", errno_name(number));
    else if (number)
        buffer_add_format(out, ",\"errno\":\"%d\"", number);
}

void json_add_variables(struct buffer *out, const struct call *call,
                        const struct render_limits *limits, struct arena *arena)
{
    struct named_values values;
    call_variables(call, arena, &values);
    if (!values.count)
        return;
    buffer_add_text(out, ",\"variables\":{");
    for (size_t i = 0; i < values.count; i++) {
        json_add_key(out, values.items[i].name, !i);
        json_add_value(out, &values.items[i].value, limits);
    }
    buffer_add_char(out, '}');
}

static void add_outputs(struct buffer *out, const struct call *call,
                        const struct render_limits *limits, struct arena *arena)
{
    struct value_list outputs = call_outputs(call, arena);
    if (!outputs.count)
        return;
    buffer_add_text(out, ",\"outputs\":{");
    for (size_t i = 0; i < outputs.count; i++) {
        json_add_key(out, outputs.items[i].name ? outputs.items[i].name : "", !i);
        json_add_value(out, &outputs.items[i], limits);
    }
    buffer_add_char(out, '}');
}

void json_add_details(struct buffer *out, const struct call *call, const struct display *display,
                      struct arena *arena)
{
    struct value result;
    struct value_list arguments = call_values(call, arena, &result);
    buffer_add_text(out, "\"args\":[");
    for (size_t i = 0; i < arguments.count; i++) {
        if (i)
            buffer_add_char(out, ',');
        json_add_value(out, &arguments.items[i], &display->limits);
    }
    buffer_add_char(out, ']');

    if (call->outcome == CALL_RETURNED && result.kind != VALUE_VOID) {
        buffer_add_text(out, ",\"result\":");
        json_add_value(out, &result, &display->limits);
    }
    add_outputs(out, call, &display->limits, arena);
    if (call_failed(call))
        add_failure(out, call->error_number);
    if (call->outcome == CALL_NO_RETURN || call->outcome == CALL_UNFINISHED)
        buffer_add_text(out, ",\"unfinished\":true");
    if (call->is_injected)
        buffer_add_text(out, ",\"injected\":true");
    if (call->inherited)
        buffer_add_text(out, ",\"inherited\":true");
    if (display->addresses) {
        buffer_add_text(out, ",\"address\":");
        json_add_address(out, call->return_address);
    }
    json_add_variables(out, call, &display->limits, arena);
    json_add_stacks(out, call, display);
    arena_reset(arena);
}

static void add_origin(struct json_sink *json, uint32_t process, uint32_t thread, uint64_t time_ns)
{
    struct buffer *out = &json->display->output->buffer;
    json_add_number(out, "pid", process);
    json_add_number(out, "tid", thread);
    json_add_number(out, "time_ns", time_ns + json->wall_offset_ns);
}

static void leave(struct sink *sink, struct call *call)
{
    struct json_sink *json = json_of(sink);
    struct buffer *out = &json->display->output->buffer;
    if (call->inherited && call->outcome != CALL_RETURNED)
        return;
    buffer_add_text(out, "{\"type\":\"");
    buffer_add_text(out, json_type_of(call->probe));
    buffer_add_text(out, "\",\"name\":");
    json_add_name(out, call->probe->name);
    buffer_add_text(out, ",\"module\":");
    json_add_name(out, call->probe->definition.module);
    add_origin(json, call->process, call->thread, call->start_ns);
    if (call->outcome == CALL_RETURNED || call->was_left)
        json_add_number(out, "duration_ns", call_duration(call));
    if (call->was_found || display_times_open_call(json->display, call))
        json_add_number(out, "waited_ns", call_duration(call));
    buffer_add_char(out, ',');
    json_add_details(out, call, json->display, &json->values);
    buffer_add_text(out, "}\n");
    display_commit(json->display);
}

const char *json_type_of_event(const struct event *event, const struct display *display)
{
    switch (event->kind) {
    case EVENT_SIGNAL:
        return display->hide_signals ? NULL : "signal";
    case EVENT_EXIT:
        return display_shows_exit(display, event) ? "exit" : NULL;
    case EVENT_EXEC:
        return "exec";
    case EVENT_LOSS:
        return "loss";
    default:
        return NULL;
    }
}

static void add_signal(struct buffer *out, int number)
{
    buffer_add_text(out, ",\"signal\":\"");
    render_signal(number, out);
    buffer_add_char(out, '"');
}

void json_add_event_details(struct buffer *out, const struct event *event)
{
    if (event->kind == EVENT_SIGNAL) {
        add_signal(out, event->code);
        buffer_add_text(out, ",\"address\":");
        json_add_address(out, event->pc);
        crash_write_json(out, event);
    } else if (event->kind == EVENT_LOSS) {
        json_add_number(out, "calls", event->count);
    } else if (event->kind == EVENT_EXIT && WIFSIGNALED(event->code)) {
        add_signal(out, WTERMSIG(event->code));
    } else if (event->kind == EVENT_EXIT) {
        json_add_number(out, "status", WEXITSTATUS(event->code));
    }
}

static void event(struct sink *sink, const struct event *event)
{
    struct json_sink *json = json_of(sink);
    struct buffer *out = &json->display->output->buffer;
    const char *type = json_type_of_event(event, json->display);
    if (event->kind == EVENT_START)
        json->wall_offset_ns = event->wall_ns - event->time_ns;
    if (!type)
        return;
    buffer_add_format(out, "{\"type\":\"%s\"", type);
    add_origin(json, event->process, event->thread, event->time_ns);
    json_add_event_details(out, event);
    if (event->crash)
        json_add_stacks(out, event->origin, json->display);
    buffer_add_text(out, "}\n");
    display_commit(json->display);
}

static void flush(struct sink *sink, bool end_line)
{
    (void)end_line;
    display_flush(json_of(sink)->display);
}

static void release(struct sink *sink)
{
    arena_free(&json_of(sink)->values);
    free(json_of(sink));
}

struct sink *json_sink_new(const struct display *display)
{
    struct json_sink *json = NEW(struct json_sink);
    json->sink = (struct sink){
        .leave = leave, .event = event, .flush = flush, .free = release, .needs_arguments = true};
    json->display = display;
    return &json->sink;
}
