#include "sink/span.h"

#include "base/map.h"
#include "sink/by_probe.h"
#include "sink/stage.h"

#include <fnmatch.h>

/* Spans nest. Past this on one thread, the oldest is given up. */
enum { MAX_OPEN_SPANS = 1024 };

struct role {
    const struct decoded_probe *starts; /* the span, or NULL */
    bool ends;
};

struct span {
    struct call call;
    struct buffer postponed;
    uint64_t inner_ns;
};

struct thread_spans {
    VECTOR(struct span *) open;
};

struct span_stage {
    struct stage stage;
    struct catalog *catalog;
    const char *start, *end;
    by_probe roles;
    struct arena arena;
    struct map threads;
};

static struct span_stage *spans_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct span_stage, stage.sink);
}

static bool is_named(const struct decoded_probe *probe, const char *pattern)
{
    size_t length = strlen(pattern);
    return !fnmatch(pattern, probe->definition.name, 0) || !fnmatch(pattern, probe->name, 0) ||
           (!strncmp(pattern, probe->name, length) && probe->name[length] == '(');
}

static const struct role *role_of(struct span_stage *spans, const struct decoded_probe *probe)
{
    void **slot = by_probe_slot(&spans->roles, probe);
    if (LIKELY(*slot))
        return *slot;
    struct role *role = *slot = ARENA_NEW(&spans->arena, struct role);
    role->ends = is_named(probe, spans->end);
    if (is_named(probe, spans->start)) {
        char *name = alloc_format("%s..%s", probe->name, spans->end);
        role->starts = catalog_invent_probe(spans->catalog, name, probe);
        free(name);
    }
    return role;
}

/* One call is seen twice if both its PLT entry and its function are selected. */
static bool is_echo(const struct call *call)
{
    const struct call *outer = call_link_follow(call->parent);
    return outer && outer->probe->definition.kind < call->probe->definition.kind &&
           !strcmp(outer->probe->definition.name, call->probe->definition.name);
}

static void close_span(struct span_stage *spans, struct span *span, enum call_outcome outcome,
                       uint64_t end_ns)
{
    struct call *call = &span->call;
    call->outcome = outcome;
    call->end_ns = end_ns;
    call->self_ns = call_duration(call) - MIN(call_duration(call), span->inner_ns);
    spans->stage.next->leave(spans->stage.next, call);
    buffer_free(&call->kept);
    buffer_free(&span->postponed);
    free(span);
}

static void open_span(struct span_stage *spans, const struct decoded_probe *probe,
                      const struct call *start)
{
    struct thread_spans *thread = map_get(&spans->threads, start->thread);
    if (!thread)
        map_put(&spans->threads, start->thread, thread = NEW(struct thread_spans));
    if (thread->open.count == MAX_OPEN_SPANS) {
        struct span **open = thread->open.items;
        close_span(spans, open[0], CALL_UNFINISHED, open[0]->call.start_ns);
        memmove(open, open + 1, --thread->open.count * sizeof *open);
    }
    struct span *span = NEW(struct span);
    call_copy(&span->call, start);
    span->call.probe = probe;
    span->call.depth += (uint32_t)thread->open.count;
    span->call.is_span = true;
    VECTOR_PUSH(&thread->open, span);
    sink_enter(spans->stage.next, &span->call);
}

static void enter(struct sink *sink, struct call *call)
{
    struct span_stage *spans = spans_of(sink);
    const struct role *role = role_of(spans, call->probe);
    if (!role->starts && !role->ends)
        sink_enter(spans->stage.next, call);
    else if (role->starts && !is_echo(call))
        open_span(spans, role->starts, call);
}

static void end_span(struct span_stage *spans, struct thread_spans *thread, const struct call *end)
{
    struct span *span = thread->open.items[--thread->open.count];
    struct call *call = &span->call;
    bool has_result = end->outcome == CALL_RETURNED;
    call->failed = call_failed(end);
    call->error_number = end->error_number;
    call->returned = has_result ? end->returned : (struct captured){0};
    call->return_variables = has_result ? end->return_variables : end->entry_variables;
    if (thread->open.count && end->end_ns > call->start_ns)
        thread->open.items[thread->open.count - 1]->inner_ns += end->end_ns - call->start_ns;
    close_span(spans, span, CALL_RETURNED, end->end_ns);
}

static void leave(struct sink *sink, struct call *call)
{
    struct span_stage *spans = spans_of(sink);
    const struct role *role = role_of(spans, call->probe);
    if (!role->starts && !role->ends) {
        spans->stage.next->leave(spans->stage.next, call);
        return;
    }
    struct thread_spans *thread = map_get(&spans->threads, call->end_thread);
    if (!thread || !thread->open.count || is_echo(call) ||
        (call->outcome != CALL_RETURNED && call->outcome != CALL_INSTANT))
        return;

    struct span *span = thread->open.items[thread->open.count - 1];
    bool is_its_start = call->serial == span->call.serial && call->outcome == CALL_RETURNED;
    if (is_its_start) {
        buffer_add(&span->postponed, call->returned.bytes, call->returned.size);
        span->call.postponed = call->returned;
        span->call.postponed.bytes = (const uint8_t *)buffer_text(&span->postponed);
    }
    if (role->ends || (is_its_start && call->failed))
        end_span(spans, thread, call);
}

/* Only the newest is known to have lasted: the others may have missed their end long ago. */
static void close_thread(struct span_stage *spans, struct thread_spans *thread,
                         enum call_outcome outcome, uint64_t end_ns)
{
    for (size_t left = thread->open.count; left; left--) {
        struct span *span = thread->open.items[left - 1];
        close_span(spans, span, outcome, left == thread->open.count ? end_ns : span->call.start_ns);
    }
    VECTOR_FREE(&thread->open);
}

static void event(struct sink *sink, const struct event *event)
{
    struct span_stage *spans = spans_of(sink);
    if (event->kind == EVENT_EXEC) {
        MAP_EACH (entry, &spans->threads) {
            struct thread_spans *thread = entry->value;
            if (thread->open.count && thread->open.items[0]->call.process == event->process)
                close_thread(spans, thread, CALL_NO_RETURN, event->time_ns);
        }
    } else if (event->kind == EVENT_EXIT) {
        struct thread_spans *thread = map_remove(&spans->threads, event->thread);
        if (thread)
            close_thread(spans, thread, CALL_NO_RETURN, event->time_ns);
        free(thread);
    }
    spans->stage.next->event(spans->stage.next, event);
}

static void finish(struct sink *sink, uint64_t end_ns)
{
    struct span_stage *spans = spans_of(sink);
    MAP_EACH (entry, &spans->threads)
        close_thread(spans, entry->value, CALL_UNFINISHED, end_ns);
    sink_finish(spans->stage.next, end_ns);
}

static void release(struct sink *sink)
{
    struct span_stage *spans = spans_of(sink);
    map_free_with_values(&spans->threads);
    VECTOR_FREE(&spans->roles);
    arena_free(&spans->arena);
    stage_free(sink);
}

struct sink *span_stage_new(struct catalog *catalog, const char *start, const char *end,
                            struct sink *next)
{
    struct span_stage *spans = NEW(struct span_stage);
    spans->catalog = catalog;
    spans->start = start;
    spans->end = end;
    stage_init(&spans->stage, next);

    struct sink *sink = &spans->stage.sink;
    sink->enter = enter;
    sink->leave = leave;
    sink->event = event;
    sink->finish = finish;
    sink->free = release;
    return sink;
}
