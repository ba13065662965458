/* RSS over time, as an SVG picture. */
#include "allocs/replay/race.h"
#include "allocs/replay/units.h"
#include "sink/words.h"

enum { WIDTH = 900, LEFT = 80, RIGHT = 870, TOP = 50, BOTTOM = 400, LEGEND = 465, ROW = 20 };
enum { MAX_TICKS = 8 };

struct plot {
    struct buffer *out;
    uint64_t top_bytes;
};

static void add_text(struct buffer *out, const char *text)
{
    struct buffer printable = {0};
    words_add_name(&printable, text);
    for (const char *at = buffer_text(&printable); *at; at++) {
        if (strchr("<>&", *at))
            buffer_add_format(out, "&#%d;", *at);
        else
            buffer_add_char(out, *at);
    }
    buffer_free(&printable);
}

static uint64_t highest_of(const struct curve *curve)
{
    uint64_t highest = 0;
    for (size_t i = 0; i < RACE_POINTS; i++)
        highest = MAX(highest, curve->points[i].highest);
    return highest;
}

static double height_of(const struct plot *plot, uint64_t bytes)
{
    return BOTTOM - (BOTTOM - TOP) * (double)bytes / (double)plot->top_bytes;
}

static void add_byte_axis(struct plot *plot, uint64_t highest)
{
    uint64_t step = 1024;
    while (highest / step >= MAX_TICKS)
        step *= 2;
    plot->top_bytes = (highest / step + 1) * step;
    for (uint64_t tick = 0; tick <= highest / step + 1; tick++) {
        double y = height_of(plot, tick * step);
        buffer_add_format(plot->out,
                          "<path d=\"M%d %.1fH%d\" stroke=\"#ddd\"/>"
                          "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
                          LEFT, y, RIGHT, LEFT - 8, y + 4, amount_of_bytes(tick * step).text);
    }
}

static void add_time_axis(struct buffer *out, uint64_t duration_ns)
{
    uint64_t step = 1; /* 1, 2, 5, 10 and so on */
    for (unsigned turn = 0; duration_ns / step > MAX_TICKS; turn++)
        step = turn % 3 == 1 ? step / 2 * 5 : step * 2;
    for (uint64_t tick = 0; tick <= duration_ns / step; tick++) {
        double x = LEFT + (RIGHT - LEFT) * (double)(tick * step) / (double)MAX(duration_ns, 1);
        buffer_add_format(out,
                          "<path d=\"M%.1f %dv5\" stroke=\"#888\"/>"
                          "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                          x, BOTTOM, x, BOTTOM + 20, tick ? amount_of_time(tick * step).text : "0");
    }
    buffer_add_format(
        out, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">time in the recording</text>\n",
        (LEFT + RIGHT) / 2, BOTTOM + 42);
}

/* Nothing moves far between two samples, so a gap keeps the earlier value. */
static void add_curve(const struct plot *plot, const struct curve *curve, const char *name,
                      const char *style, int row)
{
    struct buffer *out = plot->out;
    buffer_add_format(out, "<polyline fill=\"none\" %s points=\"%d,%d", style, LEFT, BOTTOM);
    uint64_t last = 0;
    for (size_t i = 0; i < RACE_POINTS; i++) {
        const struct curve_point *point = &curve->points[i];
        buffer_add_format(out, " %.1f,%.1f", LEFT + (RIGHT - LEFT) * (i + 1.0) / RACE_POINTS,
                          height_of(plot, point->is_set ? point->highest : last));
        last = point->is_set ? point->last : last;
    }
    int y = LEGEND + row * ROW;
    buffer_add_format(out, "\"/>\n<path d=\"M%d %dh30\" %s/><text x=\"%d\" y=\"%d\">", LEFT, y - 4,
                      style, LEFT + 38, y);
    add_text(out, name);
    buffer_add_text(out, "</text>\n");
}

void race_write_plot(const struct race *race, struct buffer *out)
{
    static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                          "#e69f00", "#56b4e9", "#000000"};
    int count = (int)race->entrant_count, height = LEGEND + (count + 1) * ROW;
    buffer_add_format(out,
                      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                      "viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"13\">\n"
                      "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
                      "<text x=\"%d\" y=\"30\" font-size=\"16\">RSS over time: ",
                      WIDTH, height, WIDTH, height, LEFT);
    add_text(out, race->path);
    buffer_add_text(out, "</text>\n");

    struct plot plot = {.out = out};
    uint64_t highest = highest_of(&race->live);
    for (int i = 0; i < count; i++)
        highest = MAX(highest, highest_of(&race->entrants[i].rss));
    add_byte_axis(&plot, highest);
    add_time_axis(out, race->duration_ns);
    add_curve(&plot, &race->live, "live bytes",
              "stroke=\"#777\" stroke-width=\"1.5\" stroke-dasharray=\"4 3\"", count);
    for (int i = 0; i < count; i++) {
        char *style =
            alloc_format("stroke=\"%s\" stroke-width=\"2\"", colours[i % COUNT_OF(colours)]);
        add_curve(&plot, &race->entrants[i].rss, race->entrants[i].name, style, i);
        free(style);
    }
    buffer_add_text(out, "</svg>\n");
}
