#include "sink/snapshot.h"

#include "sink/backtrace.h"
#include "sink/json.h"
#include "sink/json_value.h"
#include "sink/names.h"
#include "sink/words.h"

struct snapshot_sink {
    struct sink sink;
    const struct display *display;
    struct buffer *out;
    bool json;
    struct thread_names names;
    struct arena values;
};

static struct snapshot_sink *snapshot_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct snapshot_sink, sink);
}

static bool is_in_syscall(const struct call *call)
{
    return strcmp(call->probe->name, NO_SYSCALL_NAME) != 0;
}

static void add_id(struct snapshot_sink *self, const char *word, uint32_t id)
{
    const char *name = thread_names_get(&self->names, id);
    buffer_add_format(self->out, "%s %u", word, id);
    if (!*name)
        return;
    buffer_add_text(self->out, " (");
    words_add_name(self->out, name);
    buffer_add_char(self->out, ')');
}

static void add_text(struct snapshot_sink *self, const struct call *call)
{
    const struct render_limits *limits = &self->display->limits;
    struct buffer *out = self->out;
    add_id(self, "Thread", call->thread);
    add_id(self, " of process", call->process);
    if (is_in_syscall(call)) {
        buffer_add_text(out, " in ");
        words_add_name(out, call->probe->name);
        buffer_add_char(out, '(');
        struct value_list values = call_entry_values(call, &self->values);
        words_add_values(out, values, true, limits);
        const struct prototype *prototype = call->probe->prototype;
        buffer_add_text(out, prototype && values.count && values.count < prototype->parameter_count
                                 ? ", ...)"
                                 : ")");
    }
    words_add_variables(out, call, &self->values, limits);
    buffer_add_char(out, '\n');
    backtrace_write(out, call, self->display);
}

static void add_json(struct snapshot_sink *self, const struct call *call)
{
    struct buffer *out = self->out;
    buffer_add_text(out, "{\"type\":\"thread\"");
    json_add_number(out, "pid", call->process);
    json_add_number(out, "tid", call->thread);
    json_add_key(out, "process_name", false);
    json_add_name(out, thread_names_get(&self->names, call->process));
    json_add_key(out, "thread_name", false);
    json_add_name(out, thread_names_get(&self->names, call->thread));
    if (is_in_syscall(call)) {
        json_add_key(out, "name", false);
        json_add_name(out, call->probe->name);
        buffer_add_char(out, ',');
        json_add_details(out, call, self->display, &self->values);
    } else {
        json_add_variables(out, call, &self->display->limits, &self->values);
        json_add_stacks(out, call, self->display);
    }
    buffer_add_text(out, "}\n");
}

static void leave(struct sink *sink, struct call *call)
{
    struct snapshot_sink *self = snapshot_of(sink);
    if (self->json)
        add_json(self, call);
    else
        add_text(self, call);
    arena_reset(&self->values);
    display_commit(self->display);
}

static void event(struct sink *sink, const struct event *event)
{
    thread_names_note(&snapshot_of(sink)->names, event);
}

static void release(struct sink *sink)
{
    struct snapshot_sink *self = snapshot_of(sink);
    thread_names_free(&self->names);
    arena_free(&self->values);
    free(self);
}

struct sink *snapshot_sink_new(const struct display *display, bool json)
{
    struct snapshot_sink *self = NEW(struct snapshot_sink);
    self->sink =
        (struct sink){.leave = leave, .event = event, .free = release, .needs_arguments = true};
    self->display = display;
    self->out = &display->output->buffer;
    self->json = json;
    return &self->sink;
}
