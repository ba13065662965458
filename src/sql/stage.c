#include "sql/stage.h"

#include "base/clock.h"
#include "sink/stage.h"
#include "sql/source.h"

/* How long a statement is kept open in case its rows are stored next. */
static const uint64_t linger_ns = 100 * NS_PER_MS;

static const struct source *const sources[SQL_SOURCES] = {&source_socket, &source_mysql,
                                                          &source_libpq, &source_sqlite};

struct sql_process {
    struct map sessions[SQL_SOURCES];
    struct map threads;
};

struct sql_stage {
    struct stage stage;
    struct sql_output output;
    struct reporter *reporter;
    bool has_children;
    struct map processes;
    uint32_t left_out[SQL_SOURCES]; /* how many of its probes are */
    struct arena values;
    struct buffer joined;
};

static struct sql_stage *stage_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct sql_stage, stage.sink);
}

static struct sql_process *process_of(struct sql_stage *stage, uint32_t id)
{
    struct sql_process *process = map_get(&stage->processes, id);
    if (!process)
        map_put(&stage->processes, id, process = NEW(struct sql_process));
    return process;
}

static struct sql_thread *thread_of(struct sql_process *process, uint32_t id)
{
    struct sql_thread *thread = map_get(&process->threads, id);
    if (!thread) {
        map_put(&process->threads, id, thread = NEW(struct sql_thread));
        thread->mysql_sessions = &process->sessions[SQL_SOURCE_MYSQL];
    }
    return thread;
}

static void look_at(struct sql_stage *stage, const struct call *call, bool is_return)
{
    enum sql_role role = call->probe->definition.sql_role;
    enum sql_source kind = sql_role_source(role);
    if (kind >= SQL_SOURCES || stage->left_out[kind])
        return;
    struct sql_process *process = process_of(stage, call->process);
    struct source_call source = {.output = &stage->output,
                                 .sessions = &process->sessions[kind],
                                 .thread = thread_of(process, call->thread),
                                 .call = call,
                                 .role = role,
                                 .joined = &stage->joined};
    source.values = call_values(call, &stage->values, &source.result);
    const struct value *handle = source_item(source.values, 0);
    stage->output.origin = call;
    stage->output.now_ns = is_return ? call->end_ns : call->start_ns;
    stage->output.delay_ns = is_return ? call->delay_ns : 0;
    if (handle->kind == VALUE_INTEGER || handle->kind == VALUE_ADDRESS) {
        source.handle = handle->integer;
        (is_return ? sources[kind]->leave : sources[kind]->enter)(&source);
    }
    stage->output.delay_ns = 0;
    arena_reset(&stage->values);
}

static void enter(struct sink *sink, struct call *call)
{
    struct sql_stage *stage = stage_of(sink);
    if (call->probe->definition.sql_role)
        look_at(stage, call, false);
    else
        sink_enter(stage->stage.next, call);
}

static void leave(struct sink *sink, struct call *call)
{
    struct sql_stage *stage = stage_of(sink);
    if (!call->probe->definition.sql_role)
        stage->stage.next->leave(stage->stage.next, call);
    else if (call->outcome == CALL_RETURNED && !call->inherited)
        look_at(stage, call, true);
}

static void end_process(struct sql_process *process, enum call_outcome outcome)
{
    for (size_t i = 0; i < SQL_SOURCES; i++)
        source_close_all(&process->sessions[i], outcome);
    map_free_with_values(&process->threads);
    free(process);
}

/* A source is not heard while any of its calls are missing. */
static void note_left_out(struct sql_stage *stage, const struct event *event)
{
    enum sql_source kind = sql_role_source(event->probe->definition.sql_role);
    if (kind >= SQL_SOURCES || !event->probe->definition.sql_role)
        return;
    MAP_EACH (entry, &stage->processes)
        source_close_all(&((struct sql_process *)entry->value)->sessions[kind], CALL_UNFINISHED);
    if (event->code)
        stage->left_out[kind]++;
    else if (stage->left_out[kind])
        stage->left_out[kind]--;
}

static void event(struct sink *sink, const struct event *event)
{
    struct sql_stage *stage = stage_of(sink);
    struct sql_process *process = map_get(&stage->processes, event->process);
    bool is_exit = event->kind == EVENT_EXIT;
    stage->output.now_ns = event->time_ns;
    if (event->kind == EVENT_LEFT_OUT) {
        note_left_out(stage, event);
        return;
    }
    if (process && (event->kind == EVENT_EXEC || (is_exit && event->thread == event->process))) {
        end_process(map_remove(&stage->processes, event->process), CALL_NO_RETURN);
    } else if (process && event->kind == EVENT_LOSS) { /* replies would meet the wrong statements */
        end_process(map_remove(&stage->processes, event->process), CALL_UNFINISHED);
    } else if (process && is_exit) {
        source_mysql_settle(thread_of(process, event->thread));
        free(map_remove(&process->threads, event->thread));
    }
    stage->stage.next->event(stage->stage.next, event);
}

static void flush(struct sink *sink, bool end_line)
{
    struct sql_stage *stage = stage_of(sink);
    MAP_EACH (process, &stage->processes) {
        MAP_EACH (entry, &((struct sql_process *)process->value)->threads) {
            struct sql_thread *thread = entry->value;
            if (!end_line && thread->executed &&
                clock_now_ns() - thread->executed_clock_ns > linger_ns)
                source_mysql_settle(thread);
        }
    }
    sink_flush(stage->stage.next, end_line);
}

static void finish(struct sink *sink, uint64_t end_ns)
{
    struct sql_stage *stage = stage_of(sink);
    stage->output.now_ns = end_ns;
    MAP_EACH (entry, &stage->processes)
        end_process(entry->value, CALL_UNFINISHED);
    map_free(&stage->processes);
    if (!stage->output.has_shown)
        report(stage->reporter,
               "--sql: no statement was seen%s; --waits shows what the program waits for",
               stage->has_children ? ""
                                   : ", and child processes are traced only with -f or --tree");
    sink_finish(stage->stage.next, end_ns);
}

static void release(struct sink *sink)
{
    struct sql_stage *stage = stage_of(sink);
    arena_free(&stage->values);
    buffer_free(&stage->joined);
    buffer_free(&stage->output.scratch);
    stage_free(sink);
}

struct sink *sql_stage_new(struct catalog *catalog, struct decoder *decoder, bool folds,
                           struct reporter *reporter, bool has_children, struct sink *next)
{
    struct sql_stage *stage = NEW(struct sql_stage);
    stage->output = (struct sql_output){
        .next = next, .last_serial = decoder_last_serial(decoder), .folds = folds};
    stage->reporter = reporter;
    stage->has_children = has_children;
    sql_output_define(&stage->output, catalog);
    stage_init(&stage->stage, next);

    struct sink *sink = &stage->stage.sink;
    sink->enter = enter;
    sink->leave = leave;
    sink->event = event;
    sink->flush = flush;
    sink->finish = finish;
    sink->free = release;
    sink->needs_arguments = true;
    return sink;
}
