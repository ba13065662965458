#include "sink/narrow.h"

#include "base/regex_cost.h"
#include "sink/history.h"
#include "sink/stage.h"
#include "sink/words.h"

struct narrow {
    struct stage stage;
    const struct narrow_options *options;
    const struct display *display;
    uint64_t passed;
    uint64_t last_serial; /* of the call that reached the limit */
    struct arena values;
    struct buffer text;
    struct history history;
};

struct error *narrow_add_pattern(struct narrow_options *options, const char *pattern)
{
    size_t fault;
    const char *problem = regex_check_cost(pattern, true, &fault);
    if (problem)
        return error_new("the regular expression is refused at byte %zu: %s; use lower counts, or "
                         "several --match options",
                         fault, problem);
    regex_t *compiled = NEW(regex_t);
    int code = regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB);
    if (!code) {
        VECTOR_PUSH(&options->patterns, compiled);
        return NULL;
    }
    char reason[128];
    regerror(code, compiled, reason, sizeof reason);
    free(compiled);
    return error_new("'%s' is not an extended regular expression: %s; a plain ( is written \\(",
                     pattern, reason);
}

void narrow_options_free(struct narrow_options *options)
{
    VECTOR_EACH (pattern, &options->patterns) {
        regfree(*pattern);
        free(*pattern);
    }
    VECTOR_FREE(&options->patterns);
}

static struct narrow *narrow_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct narrow, stage.sink);
}

static const char *render_call(struct narrow *narrow, const struct call *call)
{
    const struct render_limits *limits = &narrow->display->limits;
    struct buffer *out = &narrow->text;
    struct value result;
    out->size = 0;
    words_add_name(out, call->probe->name);
    buffer_add_char(out, '(');
    words_add_values(out, call_values(call, &narrow->values, &result), true, limits);
    buffer_add_char(out, ')');
    if (call->outcome == CALL_RETURNED) {
        buffer_add_text(out, " = ");
        words_add_result(out, &result, limits);
        words_add_outputs(out, call, &narrow->values, limits);
    }
    if (call_failed(call) && call->error_number) {
        buffer_add_char(out, ' ');
        words_add_error(out, call->error_number);
    }
    words_add_variables(out, call, &narrow->values, limits);
    arena_reset(&narrow->values);
    return buffer_text(out);
}

static bool is_wanted(struct narrow *narrow, const struct call *call)
{
    const struct narrow_options *options = narrow->options;
    if ((call->inherited && call->outcome != CALL_RETURNED) ||
        (options->failed && !call_failed(call)) ||
        (options->slower_than_ns != NARROW_ANY_TIME &&
         call_duration(call) <= options->slower_than_ns))
        return false;
    if (!options->patterns.count)
        return true;
    const char *text = render_call(narrow, call);
    VECTOR_EACH (pattern, &options->patterns)
        if (!regexec(*pattern, text, 0, NULL, 0))
            return true;
    return false;
}

static bool is_at_limit(const struct narrow *narrow)
{
    return narrow->options->max_calls && narrow->passed == narrow->options->max_calls;
}

static void leave_judged(struct sink *sink, struct call *call)
{
    struct narrow *narrow = narrow_of(sink);
    struct sink *next = narrow->stage.next;
    if (is_at_limit(narrow))
        return;
    if (!is_wanted(narrow, call)) {
        if (narrow->history.length && !call->inherited)
            history_add(&narrow->history, call);
        return;
    }
    if (narrow->history.length)
        history_replay(&narrow->history, call, next);
    sink_enter(next, call);
    next->leave(next, call);
    narrow->passed++;
    *narrow->display->satisfied |= is_at_limit(narrow);
}

/* The last call is waited for, unless another begins first: it may never return. */
static void enter_counted(struct sink *sink, struct call *call)
{
    struct narrow *narrow = narrow_of(sink);
    if (is_at_limit(narrow)) {
        *narrow->display->satisfied = true;
        return;
    }
    narrow->passed++;
    if (is_at_limit(narrow))
        narrow->last_serial = call->serial;
    sink_enter(narrow->stage.next, call);
}

static void leave_counted(struct sink *sink, struct call *call)
{
    struct narrow *narrow = narrow_of(sink);
    if (call->serial <= narrow->last_serial)
        narrow->stage.next->leave(narrow->stage.next, call);
    *narrow->display->satisfied |= call->serial == narrow->last_serial;
}

static void event(struct sink *sink, const struct event *event)
{
    struct narrow *narrow = narrow_of(sink);
    if (event->crash && narrow->history.length && !is_at_limit(narrow))
        history_replay_latest(&narrow->history, event->thread, narrow->stage.next);
    if (event->kind == EVENT_EXIT || event->kind == EVENT_LOSS)
        history_forget(&narrow->history, event->thread);
    narrow->stage.next->event(narrow->stage.next, event);
}

static void release(struct sink *sink)
{
    history_free(&narrow_of(sink)->history);
    arena_free(&narrow_of(sink)->values);
    buffer_free(&narrow_of(sink)->text);
    stage_free(sink);
}

struct sink *narrow_stage_new(const struct display *display, const struct narrow_options *options,
                              struct sink *next)
{
    bool judges = narrow_judges_calls(options);
    if (!judges && !options->max_calls)
        return next;
    struct narrow *narrow = NEW(struct narrow);
    narrow->options = options;
    narrow->display = display;
    narrow->last_serial = UINT64_MAX;
    narrow->history.length = options->before;
    stage_init(&narrow->stage, next);

    struct sink *sink = &narrow->stage.sink;
    sink->enter = judges ? NULL : enter_counted;
    sink->leave = judges ? leave_judged : leave_counted;
    sink->event = event;
    sink->free = release;
    sink->needs_arguments |= options->patterns.count || (judges && next->enter);
    return sink;
}
