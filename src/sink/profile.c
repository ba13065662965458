#include "sink/profile.h"

#include "base/map.h"
#include "sink/by_probe.h"
#include "sink/words.h"

struct profile_sink {
    struct sink sink;
    const struct display *display;
    profile_writer *write;
    struct profile profile;
    uint64_t start_ns;

    struct arena arena;
    struct map children; /* by the indexes of parent and name */
    struct name_map by_text;
    by_probe probe_names;
    struct buffer text;
    struct key_writer key_writer;
    struct profile_node *root, *other;
    VECTOR(struct call *) unplaced;
};

static struct profile_sink *profile_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct profile_sink, sink);
}

/* Takes the content of `text`. NULL when there is no more room. */
static struct profile_name *take_name(struct profile_sink *sink)
{
    size_t size = sink->text.size;
    const char *text = buffer_text(&sink->text);
    sink->text.size = 0;
    struct profile_name *name = name_map_get(&sink->by_text, text, size);
    if (name || sink->profile.nodes.count >= PROFILE_MAX_NODES)
        return name;
    name = ARENA_NEW(&sink->arena, struct profile_name);
    name->index = (uint32_t)sink->profile.names.count;
    name->text = arena_string(&sink->arena, text);
    name_map_put(&sink->by_text, name->text, size, name);
    VECTOR_PUSH(&sink->profile.names, name);
    return name;
}

static struct profile_node *add_node(struct profile_sink *sink, struct profile_node *parent,
                                     const struct profile_name *name)
{
    struct profile_node *node = ARENA_NEW(&sink->arena, struct profile_node);
    node->name = name;
    node->parent = parent;
    node->index = (uint32_t)sink->profile.nodes.count;
    node->depth = parent ? parent->depth + 1 : 0;
    VECTOR_PUSH(&sink->profile.nodes, node);
    return node;
}

static struct profile_node *child_of(struct profile_sink *sink, struct profile_node *parent,
                                     const struct profile_name *name)
{
    if (parent->depth == PROFILE_MAX_DEPTH)
        return parent;
    if (!name || parent == sink->other)
        return sink->other;
    uint64_t key = (uint64_t)parent->index << 32 | name->index;
    struct profile_node *node = map_get(&sink->children, key);
    if (LIKELY(node))
        return node;
    if (sink->profile.nodes.count >= PROFILE_MAX_NODES)
        return sink->other;
    node = add_node(sink, parent, name);
    map_put(&sink->children, key, node);
    return node;
}

static const struct profile_name *name_of(struct profile_sink *sink,
                                          const struct decoded_probe *probe)
{
    void **slot = by_probe_slot(&sink->probe_names, probe);
    if (UNLIKELY(!*slot)) {
        words_add_name(&sink->text, *probe->name ? probe->name : "?");
        buffer_add_text(&sink->text, probe->definition.kind == PROBE_SYSCALL ? "@SYS" : "");
        *slot = take_name(sink);
    }
    return *slot;
}

/* Application frames stand for the interpreter's, and for those that called it. A statement
 * stands for its driver's. */
static size_t count_native(const struct display *display, const struct call *call)
{
    if (call->statement && call->app_shown)
        return 0;
    size_t count = display_stack_size(display, call);
    for (size_t i = 0; i < count && call->app_shown; i++)
        if (call->stack[i].location && call->stack[i].location->flags & LOCATION_INTERPRETER)
            return i;
    return count;
}

static struct profile_node *node_of_backtrace(struct profile_sink *sink, const struct call *call)
{
    struct profile_node *node = sink->root;
    for (size_t left = display_app_size(sink->display, call); left; left--) {
        words_add_app_frame(&sink->text,
                            call->stack[call->stack_size + left - 1].location->positions);
        node = child_of(sink, node, take_name(sink));
    }
    for (size_t left = count_native(sink->display, call); left; left--) {
        const struct stack_frame *frame = &call->stack[left - 1];
        for (size_t inlined = frame_function_count(frame); inlined; inlined--) {
            words_add_function(&sink->text, frame, inlined - 1);
            node = child_of(sink, node, take_name(sink));
        }
    }
    return node;
}

/* An open call remembers its node, so that each is looked up once. */
static struct profile_node *node_of(struct profile_sink *sink, struct call *call)
{
    struct profile_node *node = sink->root;
    for (; call; call = call_link_follow(call->parent)) {
        if (call->note.pointer) {
            node = call->note.pointer;
            break;
        }
        VECTOR_PUSH(&sink->unplaced, call);
        if (display_has_stack(sink->display, call)) {
            node = node_of_backtrace(sink, call);
            break;
        }
    }
    while (sink->unplaced.count) {
        call = sink->unplaced.items[--sink->unplaced.count];
        call->note.pointer = node = child_of(sink, node, name_of(sink, call->probe));
    }
    return node;
}

static void add_cost(struct profile_sink *sink, struct profile_node *node, uint64_t calls,
                     uint64_t ns)
{
    node->calls += calls;
    node->self_ns += ns;
    sink->profile.time_ns += ns;
}

static void leave(struct sink *self, struct call *call)
{
    struct profile_sink *sink = profile_of(self);
    struct profile_node *node = node_of(sink, call);
    VECTOR_EACH (key, sink->key_writer.keys) {
        if (!key_applies(key, call))
            continue;
        key_writer_add_one(&sink->key_writer, key, call, &sink->text);
        node = child_of(sink, node, take_name(sink));
    }
    add_cost(sink, node, !call->inherited, call->self_ns);
}

static void event(struct sink *self, const struct event *event)
{
    struct profile_sink *sink = profile_of(self);
    if (event->kind == EVENT_START) {
        sink->profile.wall_ns = event->wall_ns;
        sink->start_ns = event->time_ns;
    } else if (event->kind == EVENT_TOTALS) {
        add_cost(sink, child_of(sink, sink->root, name_of(sink, event->probe)), event->totals.calls,
                 event->totals.duration_ns);
    } else if (event->kind == EVENT_LOSS) {
        buffer_add_text(&sink->text, "(lost)");
        add_cost(sink, child_of(sink, sink->root, take_name(sink)), event->count, 0);
    }
}

static void finish(struct sink *self, uint64_t end_ns)
{
    struct profile_sink *sink = profile_of(self);
    sink->profile.duration_ns = end_ns - sink->start_ns;
    sink->write(&sink->profile, sink->display);
}

static void release(struct sink *self)
{
    struct profile_sink *sink = profile_of(self);
    VECTOR_FREE(&sink->profile.nodes);
    VECTOR_FREE(&sink->profile.names);
    VECTOR_FREE(&sink->probe_names);
    VECTOR_FREE(&sink->unplaced);
    map_free(&sink->children);
    name_map_free(&sink->by_text);
    buffer_free(&sink->text);
    key_writer_free(&sink->key_writer);
    arena_free(&sink->arena);
    free(sink);
}

struct sink *profile_sink_new(const struct display *display, key_list *keys, profile_writer *write)
{
    struct profile_sink *sink = NEW(struct profile_sink);
    sink->sink = (struct sink){.leave = leave, .event = event, .finish = finish, .free = release};
    sink->sink.needs_arguments = sink->sink.needs_callers = keys->count;
    sink->key_writer = (struct key_writer){.keys = keys, .display = display};
    sink->display = display;
    sink->write = write;
    sink->root = add_node(sink, NULL, NULL);
    buffer_add_text(&sink->text, "(other)");
    sink->other = add_node(sink, sink->root, take_name(sink));
    return &sink->sink;
}
