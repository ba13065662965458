#include "sink/table.h"

#include "sink/json_value.h"
#include "sink/words.h"

#include <inttypes.h>

enum { SECONDS_WIDTH = 11, DURATION_WIDTH = 8, BAR_WIDTH = 40 };

static void add_name(struct tally *tally, const struct row *row, struct buffer *out)
{
    if (!row->name) {
        buffer_add_format(out, "(all keys past the first %zu)", tally->key_count);
        return;
    }
    words_add_name(out, row->name);
    buffer_add_text(out, tally_is_ambiguous(tally, row) ? "@SYS" : "");
    buffer_add_text(out, row->keys);
    const char *name = thread_names_get(&tally->names, row->thread ? row->thread : row->process);
    if (*name) {
        buffer_add_text(out, " (");
        words_add_name(out, name);
        buffer_add_char(out, ')');
    }
}

static void add_seconds(const struct row *row, struct buffer *out)
{
    struct buffer text = {0};
    buffer_add_text(&text, row->is_estimate ? "~" : "");
    words_add_seconds(&text, row->time_ns, 1);
    buffer_add_format(out, "%*s", SECONDS_WIDTH, buffer_text(&text));
    buffer_free(&text);
}

static void add_duration(struct buffer *out, uint64_t ns)
{
    struct buffer text = {0};
    words_add_duration(&text, ns);
    buffer_add_format(out, "%*s", DURATION_WIDTH, buffer_text(&text));
    buffer_free(&text);
}

static void add_stats(const struct row *row, bool is_total, struct buffer *out)
{
    words_add_seconds(out, row->self_ns, 4);
    buffer_add_format(out, " %9" PRIu64 " ", row->failures);
    for (enum column column = COLUMN_MIN; column <= COLUMN_MAX; column++) {
        if (row->latency.count)
            add_duration(out, row_figure(row, column));
        else
            buffer_add_format(out, "%*s", DURATION_WIDTH, is_total ? "" : "-");
        buffer_add_char(out, ' ');
    }
}

static void add_rule(bool stats, struct buffer *out)
{
    buffer_add_format(out, "------ ----------- ----------- --------- %s--------------------\n",
                      stats ? "----------- --------- -------- -------- -------- -------- " : "");
}

static struct row total_of(const struct tally *tally)
{
    struct row total = {0};
    VECTOR_EACH (row, &tally->rows) {
        total.calls += (*row)->calls;
        total.time_ns += (*row)->time_ns;
        total.self_ns += (*row)->self_ns;
        total.failures += (*row)->failures;
        total.is_estimate |= (*row)->is_estimate;
    }
    return total;
}

static double share_of(const struct row *row, const struct row *total)
{
    return total->time_ns ? 100.0 * (double)row->time_ns / (double)total->time_ns : 0;
}

void table_write(struct tally *tally, bool stats, size_t max_rows, struct buffer *out)
{
    struct row total = total_of(tally);
    buffer_add_format(out, "%% time     seconds  usecs/call     calls %s     function\n",
                      stats ? "       self  failures      min      p50      p99      max " : "");
    add_rule(stats, out);
    for (size_t i = 0; i < MIN(tally->rows.count, max_rows); i++) {
        const struct row *row = tally->rows.items[i];
        buffer_add_format(out, "%6.2f ", share_of(row, &total));
        add_seconds(row, out);
        buffer_add_format(out, " %11" PRIu64 " %9" PRIu64 " ",
                          row_figure(row, COLUMN_AVERAGE) / NS_PER_US, row->calls);
        if (stats)
            add_stats(row, false, out);
        add_name(tally, row, out);
        buffer_add_char(out, '\n');
    }
    add_rule(stats, out);
    buffer_add_text(out, "100.00 ");
    add_seconds(&total, out);
    buffer_add_format(out, " %11s %9" PRIu64 " ", "", total.calls);
    if (stats)
        add_stats(&total, true, out);
    buffer_add_text(out, "total\n");
    if (total.is_estimate)
        buffer_add_text(out, "~ marks times that are estimated from a sample\n");
    if (tally->lost)
        buffer_add_format(out, "%" PRIu64 " more calls were lost\n", tally->lost);
}

static void add_histogram(const struct latency *latency, struct buffer *out)
{
    unsigned first = latency_octave(latency->min_ns), last = latency_octave(latency->max_ns);
    uint64_t most = 1;
    for (unsigned octave = first; octave <= last; octave++)
        most = MAX(most, latency_octave_count(latency, octave));
    for (unsigned octave = first; octave <= last; octave++) {
        uint64_t count = latency_octave_count(latency, octave);
        size_t bar = count ? MAX(1, count * BAR_WIDTH / most) : 0;
        add_duration(out, latency_octave_start(octave));
        buffer_add_text(out, " ..");
        add_duration(out, latency_octave_start(octave + 1));
        buffer_add_format(out, " %9" PRIu64 " |", count);
        buffer_add_repeated(out, '#', bar);
        buffer_add_repeated(out, ' ', BAR_WIDTH - bar);
        buffer_add_text(out, "|\n");
    }
}

void table_write_histograms(struct tally *tally, struct buffer *out)
{
    VECTOR_EACH (row, &tally->rows) {
        if (!(*row)->latency.count)
            continue;
        buffer_add_char(out, '\n');
        add_name(tally, *row, out);
        buffer_add_text(out, (*row)->is_estimate ? " (times estimated)\n" : "\n");
        add_histogram(&(*row)->latency, out);
    }
}

static void add_json_stats(const struct row *row, struct buffer *out)
{
    json_add_number(out, "self_ns", row->self_ns);
    json_add_number(out, "failures", row->failures);
    for (enum column column = COLUMN_MIN; column <= COLUMN_MAX && row->latency.count; column++)
        buffer_add_format(out, ",\"%s_ns\":%" PRIu64, column_name(column), row_figure(row, column));
}

static void add_json_histogram(const struct latency *latency, struct buffer *out)
{
    unsigned first = latency_octave(latency->min_ns), last = latency_octave(latency->max_ns);
    buffer_add_text(out, ",\"histogram\":[");
    for (unsigned octave = first; octave <= last && latency->count; octave++) {
        buffer_add_text(out, octave == first ? "{\"from_ns\":" : ",{\"from_ns\":");
        buffer_add_unsigned(out, latency_octave_start(octave));
        json_add_number(out, "to_ns", latency_octave_start(octave + 1));
        json_add_number(out, "calls", latency_octave_count(latency, octave));
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, ']');
}

static void add_json_name(const struct tally *tally, const char *key, uint32_t id,
                          struct buffer *out)
{
    const char *name = thread_names_get(&tally->names, id);
    if (!*name)
        return;
    json_add_key(out, key, false);
    json_add_name(out, name);
}

void table_write_json(const struct tally *tally, const struct summary_options *options,
                      struct buffer *out)
{
    struct row total = total_of(tally);
    VECTOR_EACH (each, &tally->rows) {
        const struct row *row = *each;
        buffer_add_text(out, "{\"type\":\"row\",\"name\":");
        json_add_name(out, row->name ? row->name : "(other)");
        buffer_add_text(out, !row->name ? ",\"other\":true" : "");
        buffer_add_text(out, row->is_syscall ? ",\"kind\":\"syscall\"" : "");
        if (*row->keys)
            buffer_add_format(out, ",\"keys\":{%s}", row->keys);
        add_json_name(tally, "process_name", row->process, out);
        add_json_name(tally, "thread_name", row->thread, out);
        json_add_number(out, "calls", row->calls);
        json_add_number(out, "total_ns", row->time_ns);
        json_add_number(out, "average_ns", row_figure(row, COLUMN_AVERAGE));
        buffer_add_format(out, ",\"percent\":%.2f", share_of(row, &total));
        buffer_add_text(out, row->is_estimate ? ",\"estimated\":true" : "");
        if (options->stats)
            add_json_stats(row, out);
        if (options->histogram)
            add_json_histogram(&row->latency, out);
        buffer_add_text(out, "}\n");
    }
    if (tally->lost)
        buffer_add_format(out, "{\"type\":\"loss\",\"calls\":%" PRIu64 "}\n", tally->lost);
}
