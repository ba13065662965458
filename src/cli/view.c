#include "cli/view.h"

#include "allocs/record/recording.h"
#include "cli/destination.h"
#include "cli/load.h"
#include "decode/decoder.h"
#include "record/saved.h"
#include "sink/chrome.h"
#include "sink/json.h"
#include "sink/profile.h"
#include "sink/snapshot.h"
#include "sink/span.h"
#include "sink/summary.h"
#include "sink/text.h"
#include "sink/top.h"
#include "sql/gate.h"
#include "sql/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct view {
    struct trace_viewer viewer;
    struct reporter reporter;
    struct options *options;
    struct output output;
    struct output messages; /* to stderr */
    bool shares_stderr;     /* with lines of the trace */
    bool is_finished;

    /* Either a recording, or a writer, or the others. */
    struct allocs_recording *recording;
    struct saved_writer *writer;
    struct sql_gate *gate; /* before the writer, or NULL */
    struct catalog *catalog;
    struct decoder *decoder;
    struct sink *sink;
};

/* A message may quote the tracee's files, so no control character, C1 in UTF-8 included, is let
 * through to the terminal. */
static void add_message(struct buffer *out, const char *message)
{
    buffer_add_text(out, "ltrace: ");
    for (const unsigned char *at = (const unsigned char *)message; *at; at++) {
        bool is_c1 = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        if (is_c1)
            buffer_add_format(out, "\\%03o", *at++);
        if (is_c1 || (*at < ' ' && *at != '\t') || *at == 0x7f)
            buffer_add_format(out, "\\%03o", *at);
        else
            buffer_add_char(out, (char)*at);
    }
    buffer_add_char(out, '\n');
}

void view_say_plainly(struct reporter *reporter, const char *message)
{
    (void)reporter;
    struct output output = {.fd = STDERR_FILENO};
    add_message(&output.buffer, message);
    output_flush(&output);
    buffer_free(&output.buffer);
}

static void say(struct reporter *reporter, const char *message)
{
    struct view *view = CONTAINER_OF(reporter, struct view, reporter);
    struct output *output = view->shares_stderr ? &view->output : &view->messages;
    if (view->shares_stderr)
        sink_flush(view->sink, true);
    add_message(&output->buffer, message);
    if (!view->options->top || view->is_finished) /* else it would be drawn over */
        output_flush(output);
}

static struct sink *format_sink_new(struct options *options)
{
    const struct display *display = &options->display;
    if (options->config.now)
        return snapshot_sink_new(display, options->format == FORMAT_JSON);
    if (options->summary)
        return summary_sink_new(display, &options->table);
    switch (options->format) {
    case FORMAT_JSON:
        return json_sink_new(display);
    case FORMAT_CHROME:
        return chrome_sink_new(display);
    case FORMAT_FOLDED:
        return profile_sink_new(display, &options->table.keys, folded_write);
    case FORMAT_FLAMEGRAPH:
        return profile_sink_new(display, &options->table.keys, flamegraph_write);
    case FORMAT_PPROF:
        return profile_sink_new(display, &options->table.keys, pprof_write);
    default:
        return text_sink_new(display);
    }
}

static struct error *add_decoder(struct view *view)
{
    struct options *options = view->options;
    int keyboard = options->top ? open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC) : 0;
    if (keyboard < 0)
        return error_from_errno(errno, "--top reads its keys from /dev/tty");

    view->catalog = catalog_new(&(struct catalog_options){
        options->demangle, options->load_path ? load_selects : NULL, options});
    view->decoder = decoder_new(view->catalog);
    view->viewer.consumer = decoder_consumer(view->decoder);
    if (options->load_path)
        decoder_repeat_notices(view->decoder, &view->reporter);
    if (options->config.engine != CHOOSE_FAST && !options->load_path && isatty(STDERR_FILENO))
        options->table.adviser = &view->reporter;
    options->table.moves_to_patches = options->config.engine == CHOOSE_AUTO;
    options->table.reporter = &view->reporter;
    options->display.output = &view->output;
    options->display.satisfied = &view->viewer.consumer->satisfied;

    view->sink = options->top ? top_sink_new(&options->display, &options->table, keyboard)
                              : format_sink_new(options);
    view->sink = narrow_stage_new(&options->display, &options->narrow, view->sink);
    if (options->span_start)
        view->sink =
            span_stage_new(view->catalog, options->span_start, options->span_end, view->sink);
    if (options->has_statements)
        view->sink = sql_stage_new(
            view->catalog, view->decoder, keys_find(&options->table.keys, KEY_STATEMENT),
            options->load_path ? NULL : &view->reporter, options->config.follow, view->sink);
    decoder_set_sink(view->decoder, view->sink);
    view->shares_stderr = !options->top && destination_is_shared(view->output.fd, STDERR_FILENO);
    return NULL;
}

static void add_writer(struct view *view)
{
    const struct options *options = view->options;
    uint64_t max_calls = options->narrow.max_calls;
    view->writer = saved_writer_new(&view->output, options->sql ? 0 : max_calls);
    view->viewer.consumer = saved_writer_consumer(view->writer);
    if (!options->sql)
        return;
    saved_writer_expect_statements(view->writer);
    view->gate = sql_gate_new(view->viewer.consumer, max_calls);
    view->viewer.consumer = sql_gate_consumer(view->gate);
}

static struct error *finish_live(struct trace_viewer *viewer, uint64_t end_ns)
{
    return view_finish(CONTAINER_OF(viewer, struct view, viewer), end_ns);
}

static void note_writes(struct trace_viewer *viewer, uint64_t *written_ns)
{
    CONTAINER_OF(viewer, struct view, viewer)->output.written_ns = written_ns;
}

struct error *view_open(struct options *options, struct view **opened)
{
    struct view *view = NEW(struct view);
    view->options = options;
    view->reporter.say = say;
    view->messages.fd = STDERR_FILENO;
    view->viewer = (struct trace_viewer){.reporter = &view->reporter,
                                         .finish = finish_live,
                                         .note_writes = note_writes,
                                         .wants_terminal = options->top};

    struct error *error = destination_open(options, &view->output.fd);
    if (!error)
        destination_adapt(options, view->output.fd);
    if (!error && options->allocs_path) {
        view->recording = allocs_recording_new(options->allocs_path, &view->output,
                                               options->config.backtrace_depth, &view->reporter);
        view->viewer.consumer = allocs_recording_consumer(view->recording);
    } else if (!error && options->save_path) {
        add_writer(view);
    } else if (!error) {
        error = add_decoder(view);
    }
    *opened = error ? NULL : view;
    if (error)
        view_free(view);
    return error;
}

struct record_consumer *view_consumer(struct view *view)
{
    return view->viewer.consumer;
}

struct trace_viewer *view_viewer(struct view *view)
{
    return &view->viewer;
}

void view_break(struct view *view)
{
    decoder_break(view->decoder);
}

struct error *view_finish(struct view *view, uint64_t end_ns)
{
    if (view->recording)
        return allocs_recording_finish(view->recording, end_ns);
    if (view->writer)
        saved_writer_finish(view->writer, end_ns);
    else
        decoder_finish(view->decoder, end_ns);
    view->is_finished = true;
    output_flush(&view->output);
    output_flush(&view->messages);

    const struct key *line = keys_find(&view->options->table.keys, KEY_LINE);
    if (view->options->load_path && line && line->was_missed && !line->was_seen)
        report(&view->reporter, "--by=line: no call has a source line; a saved trace has them only "
                                "if -w N was given with --save");
    VECTOR_EACH (key, &view->options->table.keys)
        if (key->kind == KEY_VARIABLE && !key->was_seen)
            report(&view->reporter,
                   "--by: no call had a value named '%s'; the other keys are argN, result, "
                   "line, caller, stack, module, thread and process",
                   key->name);
    if (!view->output.failure || view->output.failure == EPIPE)
        return NULL;
    return error_from_errno(view->output.failure, "the trace is incomplete: cannot write to %s",
                            destination_name(view->options));
}

void view_free(struct view *view)
{
    if (view->recording)
        allocs_recording_free(view->recording);
    if (view->gate)
        sql_gate_free(view->gate);
    if (view->writer)
        saved_writer_free(view->writer);
    if (view->decoder) {
        decoder_free(view->decoder);
        catalog_free(view->catalog);
    }
    output_flush(&view->messages);
    if (view->output.fd > STDERR_FILENO)
        close(view->output.fd);
    buffer_free(&view->output.buffer);
    buffer_free(&view->messages.buffer);
    free(view);
}
