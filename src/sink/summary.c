#include "sink/summary.h"

#include "decode/render.h"
#include "sink/table.h"
#include "sink/words.h"

#include <sys/wait.h>

static struct summary_sink *summary_of(struct sink *sink)
{
    return CONTAINER_OF(sink, struct summary_sink, sink);
}

/* A statement that hangs would otherwise look like the quickest of the table. */
static void note_open_statement(struct summary_sink *summary, const struct call *call)
{
    enum { LEAST_NS = 100000000 };
    uint64_t ns = call_duration(call);
    if (call->was_left || call->inherited || ns < LEAST_NS)
        return;
    summary->open_count++;
    if (ns <= summary->longest_open_ns)
        return;
    summary->longest_open_ns = ns;
    summary->longest_open.size = 0;
    words_add_name(&summary->longest_open, call->statement);
    if (call_line(call)) {
        buffer_add_char(&summary->longest_open, ' ');
        words_add_line(&summary->longest_open, call_line(call));
    }
}

static void report_open_statements(struct summary_sink *summary)
{
    if (summary->open_count)
        report(
            summary->options->reporter,
            "the table lacks the time of %zu statement%s that had not ended; the longest had run "
            "for %.3f s: %s",
            summary->open_count, summary->open_count == 1 ? "" : "s",
            (double)summary->longest_open_ns / 1e9, buffer_text(&summary->longest_open));
}

static void leave(struct sink *sink, struct call *call)
{
    tally_add_call(&summary_of(sink)->tally, call);
    if (UNLIKELY(call->outcome != CALL_RETURNED) && call->statement)
        note_open_statement(summary_of(sink), call);
}

static void event(struct sink *sink, const struct event *event)
{
    struct summary_sink *summary = summary_of(sink);
    tally_add_event(&summary->tally, event);
    if (event->kind == EVENT_EXIT && event->thread == event->process && WIFSIGNALED(event->code) &&
        summary->death_count++ < COUNT_OF(summary->deaths))
        summary->deaths[summary->death_count - 1] = *event;
}

static void report_deaths(const struct summary_sink *summary)
{
    size_t named = MIN(summary->death_count, COUNT_OF(summary->deaths));
    for (size_t i = 0; i < named; i++) {
        struct buffer name = {0};
        render_signal(WTERMSIG(summary->deaths[i].code), &name);
        report(summary->options->reporter, "process %u was killed by %s during the trace",
               summary->deaths[i].process, buffer_text(&name));
        buffer_free(&name);
    }
    if (summary->death_count > named)
        report(summary->options->reporter, "%zu more were killed by signals",
               summary->death_count - named);
}

/* Between its two breakpoints, even an empty function takes several microseconds. */
static void advise(const struct tally *tally, struct reporter *adviser, bool moves_to_patches)
{
    enum { BRIEF_NS = 25000, MANY_CALLS = 1000, MAX_BEFORE_PATCHES_NS = 30000000 };
    uint64_t all_ns = 0, brief_ns = 0, brief_calls = 0;
    VECTOR_EACH (each, &tally->rows) {
        const struct row *row = *each;
        all_ns += row->time_ns;
        if (!row->is_syscall && row->time_ns / BRIEF_NS < row->calls) {
            brief_ns += row->time_ns;
            brief_calls += row->calls;
        }
    }
    if (brief_calls >= MANY_CALLS && brief_ns > all_ns / 2 &&
        (!moves_to_patches || brief_ns < MAX_BEFORE_PATCHES_NS))
        report(adviser, "these calls are so brief that their times are mostly the cost of "
                        "breakpoints; add --fast to measure the calls themselves");
}

static void finish(struct sink *sink, uint64_t end_ns)
{
    (void)end_ns;
    struct summary_sink *summary = summary_of(sink);
    const struct summary_options *options = summary->options;
    struct buffer *out = &summary->display->output->buffer;
    tally_sort(&summary->tally, options->sort);
    if (options->json) {
        table_write_json(&summary->tally, options, out);
    } else {
        table_write(&summary->tally, options->stats, SIZE_MAX, out);
        if (options->histogram)
            table_write_histograms(&summary->tally, out);
        advise(&summary->tally, options->adviser, options->moves_to_patches);
    }
    report_open_statements(summary);
    report_deaths(summary);
}

static void release(struct sink *sink)
{
    tally_free(&summary_of(sink)->tally);
    buffer_free(&summary_of(sink)->longest_open);
    free(summary_of(sink));
}

void summary_sink_init(struct summary_sink *summary, const struct display *display,
                       struct summary_options *options)
{
    summary->sink = (struct sink){
        .leave = leave,
        .event = event,
        .finish = finish,
        .free = release,
        .needs_arguments = keys_find(&options->keys, KEY_ARGUMENT),
        .needs_callers = options->keys.count,
    };
    summary->options = options;
    summary->display = display;
    tally_init(&summary->tally, options, display);
}

struct sink *summary_sink_new(const struct display *display, struct summary_options *options)
{
    struct summary_sink *summary = NEW(struct summary_sink);
    summary_sink_init(summary, display, options);
    return &summary->sink;
}
