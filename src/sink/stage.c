#include "sink/stage.h"

static struct sink *next_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct stage, sink)->next;
}

static void enter(struct sink *sink, struct call *call)
{
    sink_enter(next_of(sink), call);
}

static void leave(struct sink *sink, struct call *call)
{
    next_of(sink)->leave(next_of(sink), call);
}

static void event(struct sink *sink, const struct event *event)
{
    next_of(sink)->event(next_of(sink), event);
}

static void flush(struct sink *sink, bool end_line)
{
    sink_flush(next_of(sink), end_line);
}

static void finish(struct sink *sink, uint64_t end_ns)
{
    sink_finish(next_of(sink), end_ns);
}

void stage_free(struct sink *sink)
{
    next_of(sink)->free(next_of(sink));
    free(sink);
}

void stage_init(struct stage *stage, struct sink *next)
{
    stage->next = next;
    stage->sink = (struct sink){
        enter, leave, event, flush, finish, stage_free, next->needs_arguments, next->needs_callers};
}
