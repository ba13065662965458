#include "sink/chrome.h"

#include "base/clock.h"
#include "base/map.h"
#include "sink/json.h"
#include "sink/json_value.h"

static const char opening[] = "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n";

struct track {
    uint32_t process, thread;
    char name[];
};

struct chrome_sink {
    struct sink sink;
    const struct display *display;
    struct buffer *out;
    struct arena values;
    struct map tracks; /* by thread */
    uint64_t start_ns;
    bool has_begun;
};

static struct chrome_sink *chrome_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct chrome_sink, sink);
}

static void add_microseconds(struct buffer *out, const char *key, uint64_t ns)
{
    json_add_number(out, key, ns / NS_PER_US);
    buffer_add_char(out, '.');
    buffer_add_padded(out, ns % NS_PER_US, 3, '0');
}

static void begin_event(struct chrome_sink *chrome, const char *phase, const char *name,
                        uint32_t process, uint32_t thread, uint64_t time_ns)
{
    struct buffer *out = chrome->out;
    buffer_add_text(out, chrome->has_begun ? ",\n" : opening);
    chrome->has_begun = true;
    buffer_add_text(out, "{\"ph\":\"");
    buffer_add_text(out, phase);
    buffer_add_text(out, "\",\"name\":");
    json_add_name(out, name);
    json_add_number(out, "pid", process);
    json_add_number(out, "tid", thread);
    add_microseconds(out, "ts", time_ns - MIN(time_ns, chrome->start_ns));
}

static void leave(struct sink *sink, struct call *call)
{
    struct chrome_sink *chrome = chrome_of(sink);
    struct buffer *out = chrome->out;
    bool is_instant = call->outcome == CALL_INSTANT;
    if (call->inherited && call->outcome != CALL_RETURNED)
        return;
    begin_event(chrome, is_instant ? "i" : "X", call->probe->name, call->process, call->thread,
                call->start_ns);
    if (!is_instant)
        add_microseconds(out, "dur", call_elapsed(call));
    buffer_add_text(out, ",\"cat\":\"");
    buffer_add_text(out, json_type_of(call->probe));
    buffer_add_text(out, "\",\"args\":{");
    json_add_details(out, call, chrome->display, &chrome->values);
    buffer_add_text(out, "}}");
    display_commit(chrome->display);
}

static void add_name(struct chrome_sink *chrome, const struct track *track, const char *kind,
                     const char *name)
{
    begin_event(chrome, "M", kind, track->process, track->thread, 0);
    buffer_add_text(chrome->out, ",\"args\":{\"name\":");
    json_add_name(chrome->out, name);
    buffer_add_text(chrome->out, "}}");
}

/* Takes `track`, which may be NULL. A track has one name, so it gets the thread's last. */
static void end_track(struct chrome_sink *chrome, struct track *track)
{
    if (!track)
        return;
    bool is_main = track->thread == track->process;
    const char *unnamed = is_main ? "main thread" : "thread";
    add_name(chrome, track, "thread_name", *track->name ? track->name : unnamed);
    if (is_main && *track->name)
        add_name(chrome, track, "process_name", track->name);
    free(track);
}

static void put_track(struct chrome_sink *chrome, const struct event *event)
{
    const char *name = event->kind == EVENT_NAME ? event->name : "";
    size_t size = strlen(name) + 1;
    struct track *track = alloc_zeroed(1, sizeof *track + size);
    *track = (struct track){event->process, event->thread};
    memcpy(track->name, name, size);
    struct track *former = map_put(&chrome->tracks, event->thread, track);
    if (event->kind == EVENT_NAME)
        free(former);
    else
        end_track(chrome, former);
}

static void event(struct sink *sink, const struct event *event)
{
    struct chrome_sink *chrome = chrome_of(sink);
    const char *type = json_type_of_event(event, chrome->display);
    if (event->kind == EVENT_START)
        chrome->start_ns = event->time_ns;
    if (event->kind == EVENT_EXIT)
        end_track(chrome, map_remove(&chrome->tracks, event->thread));
    if (event->kind == EVENT_NAME || event->kind == EVENT_THREAD) {
        put_track(chrome, event);
    } else if (type) {
        begin_event(chrome, "i", type, event->process, event->thread, event->time_ns);
        buffer_add_format(chrome->out, ",\"cat\":\"event\",\"args\":{\"type\":\"%s\"", type);
        json_add_event_details(chrome->out, event);
        buffer_add_text(chrome->out, "}}");
    }
    display_commit(chrome->display);
}

static void finish(struct sink *sink, uint64_t end_ns)
{
    (void)end_ns;
    struct chrome_sink *chrome = chrome_of(sink);
    MAP_EACH (entry, &chrome->tracks)
        end_track(chrome, entry->value);
    map_free(&chrome->tracks);
    buffer_add_text(chrome->out, chrome->has_begun ? "\n" : opening);
    buffer_add_text(chrome->out, "]}\n");
}

static void release(struct sink *sink)
{
    arena_free(&chrome_of(sink)->values);
    map_free_with_values(&chrome_of(sink)->tracks);
    free(chrome_of(sink));
}

struct sink *chrome_sink_new(const struct display *display)
{
    struct chrome_sink *chrome = NEW(struct chrome_sink);
    chrome->sink = (struct sink){
        .leave = leave, .event = event, .finish = finish, .free = release, .needs_arguments = true};
    chrome->display = display;
    chrome->out = &display->output->buffer;
    return &chrome->sink;
}
