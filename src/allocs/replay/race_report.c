/* The results of a race, as a table and as JSON. */
#include "allocs/replay/race.h"
#include "allocs/replay/units.h"
#include "sink/json_value.h"

#include <inttypes.h>

enum { FEWEST_REPEATS = 3, LEAST_PERCENT = 3, JSON_VERSION = 1 };

static uint64_t median(const struct race *race, const uint64_t *sorted)
{
    return (sorted[(race->repeats - 1) / 2] + sorted[race->repeats / 2]) / 2;
}

static double ratio(uint64_t part, uint64_t whole)
{
    return (double)part / (double)MAX(whole, 1);
}

static const struct entrant *fastest_of(const struct race *race)
{
    const struct entrant *best = race->entrants;
    for (const struct entrant *other = best; other < race->entrants + race->entrant_count; other++)
        if (median(race, other->times_ns) < median(race, best->times_ns))
            best = other;
    return best;
}

static bool is_clearly_slower(const struct race *race, const struct entrant *entrant)
{
    const uint64_t *best = fastest_of(race)->times_ns;
    return race->repeats >= FEWEST_REPEATS && entrant->times_ns[0] > best[race->repeats - 1] &&
           median(race, entrant->times_ns) * 100 > median(race, best) * (100 + LEAST_PERCENT);
}

static size_t count_leaders(const struct race *race)
{
    size_t count = 0;
    for (size_t i = 0; i < race->entrant_count; i++)
        count += !is_clearly_slower(race, &race->entrants[i]);
    return count;
}

static void add_verdict(const struct race *race, struct buffer *out)
{
    size_t leaders = count_leaders(race);
    if (leaders == 1) {
        buffer_add_format(out, "%s is the fastest", fastest_of(race)->name);
        return;
    }
    buffer_add_text(out, "no clear difference between ");
    for (size_t i = 0, left = leaders; i < race->entrant_count; i++) {
        if (is_clearly_slower(race, &race->entrants[i]))
            continue;
        left--;
        buffer_add_format(out, "%s%s", race->entrants[i].name,
                          left > 1 ? ", "
                          : left   ? " and "
                                   : "");
    }
    if (race->repeats < FEWEST_REPEATS)
        buffer_add_format(out, "; it takes %d repeats to tell", FEWEST_REPEATS);
    else if (leaders < race->entrant_count)
        buffer_add_text(out, ", which are the fastest");
}

static void add_row(const struct race *race, const struct entrant *entrant, int width,
                    struct buffer *out)
{
    uint64_t time = median(race, entrant->times_ns), rss = median(race, entrant->peak_rss_bytes);
    buffer_add_format(out, "%-*s %9s ", width, entrant->name, amount_of_time(time).text);
    if (race->repeats > 1)
        buffer_add_format(
            out, "%6.1f%%",
            100 * ratio(entrant->times_ns[race->repeats - 1] - entrant->times_ns[0], time));
    else
        buffer_add_format(out, "%7s", "-");
    buffer_add_format(out, " %8.2f %9s %10s %9.2f\n",
                      ratio(MAX(time, 1), median(race, fastest_of(race)->times_ns)),
                      entrant->latency.count ? amount_of_time(entrant->p99_ns).text : "-",
                      amount_of_bytes(rss).text, ratio(rss, race->footprint.peak_bytes));
}

void race_write_table(const struct race *race, struct buffer *out)
{
    const struct footprint *footprint = &race->footprint;
    buffer_add_format(
        out, "%" PRIu64 " events on %u thread%s, %s live at the peak; %u repeat%s\n\n",
        footprint->events, footprint->threads, footprint->threads == 1 ? "" : "s",
        amount_of_bytes(footprint->peak_bytes).text, race->repeats, race->repeats == 1 ? "" : "s");
    size_t width = strlen("allocator");
    for (size_t i = 0; i < race->entrant_count; i++)
        width = MAX(width, strlen(race->entrants[i].name));
    buffer_add_format(out, "%-*s %9s %7s %8s %9s %10s %9s\n", (int)width, "allocator", "time",
                      "spread", "vs best", "p99", "peak RSS", "RSS/live");
    for (size_t i = 0; i < race->entrant_count; i++)
        add_row(race, &race->entrants[i], (int)width, out);
    if (race->entrant_count > 1) {
        buffer_add_text(out, "\nTime: ");
        add_verdict(race, out);
        buffer_add_text(out, ".\n");
    }
}

static void add_json_entrant(const struct race *race, const struct entrant *entrant,
                             struct buffer *out)
{
    uint64_t rss = median(race, entrant->peak_rss_bytes);
    buffer_add_text(out, "{\"name\":");
    json_add_string(out, entrant->name);
    json_add_number(out, "time_ns", median(race, entrant->times_ns));
    buffer_add_text(out, ",\"times_ns\":[");
    for (unsigned i = 0; i < race->repeats; i++)
        buffer_add_format(out, "%s%" PRIu64, i ? "," : "", entrant->times_ns[i]);
    buffer_add_format(out, "],\"clearly_slower\":%s",
                      is_clearly_slower(race, entrant) ? "true" : "false");
    json_add_number(out, "p99_ns", entrant->p99_ns);
    json_add_number(out, "peak_rss_bytes", rss);
    buffer_add_format(out, ",\"rss_over_live\":%.4f}", ratio(rss, race->footprint.peak_bytes));
}

void race_write_json(const struct race *race, struct buffer *out)
{
    buffer_add_format(out, "{\"version\":%d,\"whole\":%s", JSON_VERSION,
                      race->is_whole ? "true" : "false");
    json_add_number(out, "events", race->footprint.events);
    json_add_number(out, "threads", race->footprint.threads);
    json_add_number(out, "peak_live_bytes", race->footprint.peak_bytes);
    json_add_number(out, "repeats", race->repeats);
    json_add_number(out, "dry_run_ns", race->dry_wall_ns);
    if (race->entrant_count > 1) {
        struct buffer verdict = {0};
        add_verdict(race, &verdict);
        buffer_add_text(out, ",\"verdict\":");
        json_add_string(out, buffer_text(&verdict));
        buffer_free(&verdict);
    }
    buffer_add_text(out, ",\"allocators\":[");
    for (size_t i = 0; i < race->entrant_count; i++) {
        buffer_add_text(out, i ? "," : "");
        add_json_entrant(race, &race->entrants[i], out);
    }
    buffer_add_text(out, "]}\n");
}
