/* The statistics of a file, as text and as JSON. */
#include "allocs/format/functions.h"
#include "allocs/replay/stats.h"
#include "allocs/replay/units.h"
#include "base/demangle.h"
#include "base/vector.h"
#include "sink/json.h"
#include "sink/json_value.h"
#include "sink/words.h"

#include <inttypes.h>

enum { BAR_WIDTH = 40, JSON_VERSION = 1 };

struct ranked_site {
    uint32_t stack;
    struct holding holding;
};

typedef VECTOR(struct ranked_site) ranking;

static int compare_sites(const void *a, const void *b)
{
    const struct ranked_site *left = a, *right = b;
    if (left->holding.bytes != right->holding.bytes)
        return left->holding.bytes < right->holding.bytes ? 1 : -1;
    return left->stack < right->stack ? -1 : 1;
}

static ranking rank_sites(const struct stats_report *report, bool at_peak)
{
    const struct stats *stats = report->stats;
    ranking sites = {0};
    for (uint32_t stack = 0; stack < stats->site_capacity; stack++) {
        struct holding held = at_peak ? stats_site_at_peak(stats, stack) : stats->sites[stack].live;
        if (held.blocks)
            VECTOR_PUSH(&sites, (struct ranked_site){stack, held});
    }
    if (sites.count)
        qsort(sites.items, sites.count, sizeof *sites.items, compare_sites);
    sites.count = MIN(sites.count, report->top);
    return sites;
}

static uint64_t size_limit(size_t bucket)
{
    return bucket ? UINT64_C(1) << (bucket - 1) : 0;
}

static uint64_t lifetime_limit(size_t bucket)
{
    return bucket ? 10 * lifetime_limit(bucket - 1) : STATS_SHORTEST_NS;
}

/* Text. */

static void add_holding(struct buffer *out, struct holding holding)
{
    buffer_add_format(out, "%" PRIu64 " bytes", holding.bytes);
    if (holding.bytes >= 1024)
        buffer_add_format(out, " (%s)", amount_of_bytes(holding.bytes).text);
    buffer_add_format(out, " in %" PRIu64 " block%s", holding.blocks,
                      holding.blocks == 1 ? "" : "s");
}

static void add_total(struct buffer *out, const char *title, struct holding holding)
{
    buffer_add_format(out, "%-26s", title);
    add_holding(out, holding);
    buffer_add_char(out, '\n');
}

static void add_totals(const struct stats *stats, struct buffer *out)
{
    add_total(out, "Peak live", stats->peak);
    buffer_add_format(out, "%-26s%s\n", "Time of the peak",
                      amount_of_time(stats->peak_time_ns).text);
    add_total(out, "Never freed", stats->live);
    if (stats->at_exec.blocks)
        add_total(out, "Dropped by exec", stats->at_exec);
    if (stats->unseen.blocks)
        add_total(out, "Freed by an unseen call", stats->unseen);
    buffer_add_format(out, "%-26s%" PRIu64 "\n%-26s%" PRIu64 "\n%-26s%" PRIu64 "\n",
                      "Frees by another thread", stats->cross_thread_frees,
                      "Frees of earlier blocks", stats->earlier_frees, "Frees of NULL",
                      stats->null_frees);
}

static void add_functions(const struct stats *stats, struct buffer *out)
{
    buffer_add_format(out, "\n%-16s %12s %8s %16s\n", "function", "calls", "failed", "bytes");
    for (enum allocs_function function = 0; function < ALLOCS_UNSEEN; function++) {
        if (!stats->functions[function].calls)
            continue;
        buffer_add_format(out, "%-16s %12" PRIu64, allocs_function_name(function),
                          stats->functions[function].calls);
        if (function < ALLOCS_FREE)
            buffer_add_format(out, " %8" PRIu64 " %16" PRIu64, stats->functions[function].failures,
                              stats->functions[function].bytes);
        buffer_add_char(out, '\n');
    }
}

static void label_size(struct buffer *out, size_t bucket)
{
    buffer_add_format(out, "<= %-13s", amount_of_bytes(size_limit(bucket)).text);
}

static void label_lifetime(struct buffer *out, size_t bucket)
{
    bool is_last = bucket + 1 == STATS_LIFETIMES;
    buffer_add_format(out, "%-2s %-13s", is_last ? ">=" : "<",
                      amount_of_time(lifetime_limit(bucket - is_last)).text);
}

static void add_histogram(struct buffer *out, const char *title, const char *unit,
                          const uint64_t *counts, size_t end,
                          void (*label)(struct buffer *, size_t))
{
    size_t first = 0;
    while (end && !counts[end - 1])
        end--;
    while (first < end && !counts[first])
        first++;
    uint64_t most = 1;
    for (size_t i = first; i < end; i++)
        most = MAX(most, counts[i]);
    if (end)
        buffer_add_format(out, "\n%-16s %12s\n", title, unit);
    for (size_t i = first; i < end; i++) {
        size_t length = (size_t)((double)counts[i] / (double)most * BAR_WIDTH);
        label(out, i);
        buffer_add_format(out, " %12" PRIu64 "%s", counts[i], length ? " " : "");
        buffer_add_repeated(out, '#', length);
        buffer_add_char(out, '\n');
    }
}

static void add_place(struct buffer *out, const struct allocs_place *place)
{
    buffer_add_text(out, "      ");
    if (allocs_place_is_interpreted(place)) {
        struct source_position position = {place->symbol, place->file, (uint32_t)place->line, 0};
        words_add_name(out, place->symbol);
        buffer_add_text(out, " (");
        words_add_line(out, &position);
        buffer_add_text(out, ")\n");
        return;
    }
    char *readable = demangle(place->symbol, true);
    words_add_name(out, *place->module ? place->module : "[unknown]");
    if (*place->module) {
        buffer_add_char(out, '(');
        words_add_name(out, readable ? readable : place->symbol);
        buffer_add_format(out, "+0x%" PRIx64 ")", place->offset);
    }
    if (*place->file) {
        buffer_add_char(out, ' ');
        words_add_name(out, place->file);
        buffer_add_format(out, ":%" PRIu64, place->line);
    }
    buffer_add_char(out, '\n');
    free(readable);
}

static void add_sites(const struct stats_report *report, bool at_peak, struct buffer *out)
{
    ranking sites = rank_sites(report, at_peak);
    if (sites.count)
        buffer_add_text(out, at_peak ? "\nTop sites at the peak\n"
                                     : "\nTop sites of leaks (never freed)\n");
    VECTOR_EACH (site, &sites) {
        buffer_add_text(out, "  ");
        add_holding(out, site->holding);
        size_t count;
        const struct allocs_place *const *places =
            allocs_reader_stack(report->reader, site->stack, &count);
        buffer_add_text(out, count ? "\n" : ", without a stack\n");
        for (size_t i = 0; i < count; i++)
            if (places[i]->line || !allocs_place_is_interpreted(places[i]))
                add_place(out, places[i]);
    }
    VECTOR_FREE(&sites);
}

void stats_write_text(const struct stats_report *report, struct buffer *out)
{
    const struct stats *stats = report->stats;
    const struct allocs_facts *facts = allocs_reader_facts(report->reader);
    buffer_add_format(out, "Process %u: %" PRIu64 " events on %" PRIu64 " thread%s in %s\n\n",
                      facts->process, stats->events, stats->threads, stats->threads == 1 ? "" : "s",
                      amount_of_time(facts->time_ns).text);
    add_totals(stats, out);
    add_functions(stats, out);
    add_histogram(out, "size", "calls", stats->sizes, STATS_SIZES, label_size);
    add_histogram(out, "lifetime", "blocks", stats->lifetimes, STATS_LIFETIMES, label_lifetime);
    if (facts->stack_depth) {
        add_sites(report, true, out);
        add_sites(report, false, out);
    } else {
        buffer_add_text(out, "\nTo see who allocated the peak and the leaks, record with "
                             "backtraces: ltrace --allocs=FILE -w 8\n");
    }
}

/* JSON. */

static void add_json_holding(struct buffer *out, const char *name, struct holding holding)
{
    buffer_add_format(out, ",\"%s\":{\"bytes\":%" PRIu64 ",\"blocks\":%" PRIu64 "}", name,
                      holding.bytes, holding.blocks);
}

static void separate(struct buffer *out)
{
    if (!strchr("[{", out->bytes[out->size - 1]))
        buffer_add_char(out, ',');
}

static void add_json_counts(const struct stats *stats, struct buffer *out)
{
    buffer_add_text(out, ",\"functions\":{");
    for (enum allocs_function function = 0; function < ALLOCS_UNSEEN; function++) {
        if (!stats->functions[function].calls)
            continue;
        separate(out);
        buffer_add_format(out, "\"%s\":{\"calls\":%" PRIu64, allocs_function_name(function),
                          stats->functions[function].calls);
        json_add_number(out, "failed", stats->functions[function].failures);
        json_add_number(out, "bytes", stats->functions[function].bytes);
        buffer_add_char(out, '}');
    }
    buffer_add_text(out, "},\"sizes\":[");
    for (size_t i = 0; i < STATS_SIZES; i++) {
        if (!stats->sizes[i])
            continue;
        separate(out);
        buffer_add_format(out, "{\"calls\":%" PRIu64 ",\"up_to_bytes\":%" PRIu64 "}",
                          stats->sizes[i], size_limit(i));
    }
    buffer_add_text(out, "],\"lifetimes\":[");
    for (size_t i = 0; i < STATS_LIFETIMES; i++) {
        if (!stats->lifetimes[i])
            continue;
        separate(out);
        buffer_add_format(out, "{\"blocks\":%" PRIu64, stats->lifetimes[i]);
        if (i + 1 < STATS_LIFETIMES)
            json_add_number(out, "below_ns", lifetime_limit(i));
        buffer_add_char(out, '}');
    }
    buffer_add_char(out, ']');
}

static void add_json_place(struct buffer *out, const struct allocs_place *place)
{
    separate(out);
    buffer_add_text(out, "{\"module\":");
    json_add_name(out, place->module);
    buffer_add_text(out, ",\"symbol\":");
    json_add_name(out, place->symbol);
    json_add_number(out, "offset", place->offset);
    buffer_add_text(out, ",\"file\":");
    json_add_name(out, place->file);
    json_add_number(out, "line", place->line);
    buffer_add_char(out, '}');
}

static void add_json_sites(const struct stats_report *report, bool at_peak, struct buffer *out)
{
    ranking sites = rank_sites(report, at_peak);
    buffer_add_text(out, at_peak ? ",\"peak_sites\":[" : ",\"leak_sites\":[");
    VECTOR_EACH (site, &sites) {
        separate(out);
        buffer_add_format(out, "{\"bytes\":%" PRIu64 ",\"blocks\":%" PRIu64 ",\"stack\":[",
                          site->holding.bytes, site->holding.blocks);
        size_t count;
        const struct allocs_place *const *places =
            allocs_reader_stack(report->reader, site->stack, &count);
        for (size_t i = 0; i < count; i++)
            if (!allocs_place_is_interpreted(places[i]))
                add_json_place(out, places[i]);
        bool has_app_stack = false;
        for (size_t i = 0; i < count; i++) {
            const struct allocs_place *place = places[i];
            if (!allocs_place_is_interpreted(place) || !place->line)
                continue;
            buffer_add_text(out, has_app_stack ? "" : "],\"app_stack\":[");
            has_app_stack = true;
            separate(out);
            json_add_app_frame(
                out, place->module,
                &(struct source_position){place->symbol, place->file, (uint32_t)place->line, 0});
        }
        buffer_add_text(out, "]}");
    }
    buffer_add_char(out, ']');
    VECTOR_FREE(&sites);
}

void stats_write_json(const struct stats_report *report, struct buffer *out)
{
    const struct stats *stats = report->stats;
    const struct allocs_facts *facts = allocs_reader_facts(report->reader);
    buffer_add_format(out, "{\"version\":%d,\"whole\":%s", JSON_VERSION,
                      report->is_whole ? "true" : "false");
    json_add_number(out, "process", facts->process);
    json_add_number(out, "events", stats->events);
    json_add_number(out, "threads", stats->threads);
    json_add_number(out, "duration_ns", facts->time_ns);
    json_add_number(out, "lost_calls", facts->lost_calls);
    add_json_holding(out, "peak_live", stats->peak);
    json_add_number(out, "peak_time_ns", stats->peak_time_ns);
    add_json_holding(out, "never_freed", stats->live);
    add_json_holding(out, "dropped_by_exec", stats->at_exec);
    add_json_holding(out, "freed_unseen", stats->unseen);
    json_add_number(out, "cross_thread_frees", stats->cross_thread_frees);
    json_add_number(out, "earlier_frees", stats->earlier_frees);
    json_add_number(out, "null_frees", stats->null_frees);
    add_json_counts(stats, out);
    if (facts->stack_depth) {
        add_json_sites(report, true, out);
        add_json_sites(report, false, out);
    }
    buffer_add_text(out, "}\n");
}
