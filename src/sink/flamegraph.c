/* A flame graph in one SVG file. Each frame is an <svg> of its own, which clips its name, so the
 * picture needs its script only to zoom and search. */
#include "base/map.h"
#include "sink/profile.h"
#include "sink/words.h"

#include <inttypes.h>

enum {
    ROW_HEIGHT = 18,
    TOP_MARGIN = 48,
    BOTTOM_MARGIN = 34,
    NARROWEST = 20000, /* a frame with less than this part of the whole is left out */
};

static const char style[] = "<style>\n"
                            "text { font: 12px monospace; fill: #111 }\n"
                            "#heading { font: bold 16px sans-serif }\n"
                            ".frame { cursor: pointer }\n"
                            ".frame rect { stroke: #fff; stroke-width: .5 }\n"
                            ".frame:hover rect { stroke: #000; stroke-width: 2 }\n"
                            ".outer { opacity: .55 }\n"
                            ".hidden { display: none }\n"
                            ".found rect { fill: #6cb4ff }\n"
                            "input { width: 100%; box-sizing: border-box }\n"
                            "</style>\n";

static const char search_box[] =
    "<foreignObject x=\"74%\" y=\"10\" width=\"25%\" height=\"28\">"
    "<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" type=\"search\" "
    "placeholder=\"Search (regular expression)\"/></foreignObject>\n";

static const char script[] =
    "<script><![CDATA[\n"
    "const byId = id => document.getElementById(id), hint = byId('details').textContent;\n"
    "const frames = [...document.querySelectorAll('.frame')].map(node => ({\n"
    "  node, name: node.querySelector('text').textContent, y: +node.getAttribute('y'),\n"
    "  x: parseFloat(node.getAttribute('x')), width: parseFloat(node.getAttribute('width'))}));\n"
    "function zoom(to) {\n"
    "  const holds = (a, b) => Math.abs(b.x + b.width / 2 - a.x - a.width / 2) <= a.width / 2;\n"
    "  for (const frame of frames) {\n"
    "    const outer = frame.y > to.y && holds(frame, to);\n"
    "    const inner = frame.y <= to.y && holds(to, frame);\n"
    "    frame.node.classList.toggle('outer', outer);\n"
    "    frame.node.classList.toggle('hidden', !outer && !inner);\n"
    "    frame.node.setAttribute('x', (inner ? 100 * (frame.x - to.x) / to.width : 0) + '%');\n"
    "    frame.node.setAttribute('width', (inner ? 100 * frame.width / to.width : 100) + '%');\n"
    "  }\n"
    "}\n"
    "function search(text) {\n"
    "  let test = name => name.includes(text), covered = 0, end = 0;\n"
    "  try { const pattern = new RegExp(text); test = name => pattern.test(name); } catch {}\n"
    "  for (const frame of [...frames].sort((a, b) => a.x - b.x)) {\n"
    "    const found = text != '' && frame != frames[0] && test(frame.name);\n"
    "    frame.node.classList.toggle('found', found);\n"
    "    if (found) {\n"
    "      covered += Math.max(0, frame.x + frame.width - Math.max(end, frame.x));\n"
    "      end = Math.max(end, frame.x + frame.width);\n"
    "    }\n"
    "  }\n"
    "  byId('matched').textContent = text ? `Matched: ${covered.toFixed(1)}%` : '';\n"
    "}\n"
    "for (const frame of frames) {\n"
    "  const title = frame.node.querySelector('title').textContent;\n"
    "  frame.node.onclick = () => zoom(frame);\n"
    "  frame.node.onmouseenter = () => byId('details').textContent = title;\n"
    "  frame.node.onmouseleave = () => byId('details').textContent = hint;\n"
    "}\n"
    "byId('search').oninput = event => search(event.target.value);\n"
    "onkeydown = event => { if (event.key == 'Escape') zoom(frames[0]); };\n"
    "]]></script>\n";

struct box {
    const struct profile_node *node;
    uint64_t weight, next_child; /* where that begins */
};

struct graph {
    const struct profile *profile;
    struct box *boxes; /* by node */
    uint32_t depth;
    struct buffer *out;
};

static void add_markup_text(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text))
            buffer_add_format(out, "&#%d;", *text);
        else
            buffer_add_char(out, *text);
    }
}

static void add_weight(const struct graph *graph, uint64_t weight)
{
    if (graph->profile->time_ns)
        words_add_duration(graph->out, weight);
    else
        buffer_add_format(graph->out, "%" PRIu64 " calls", weight);
}

static bool is_drawn(const struct graph *graph, const struct box *box)
{
    return !box->node->parent || box->weight > graph->boxes[0].weight / NARROWEST;
}

static void add_frame(const struct graph *graph, const struct box *box, uint64_t start)
{
    const struct profile_node *node = box->node;
    const char *name = node->name ? node->name->text : "all";
    double scale = 100 / (double)MAX(graph->boxes[0].weight, 1);
    double width = node->name ? scale * (double)box->weight : 100;
    uint64_t hash = hash_bytes(name, strlen(name));
    struct buffer *out = graph->out;

    buffer_add_format(
        out, "<svg class=\"frame\" x=\"%.6f%%\" y=\"%u\" width=\"%.6f%%\" height=\"%d\"><title>",
        scale * (double)start, (graph->depth - node->depth) * ROW_HEIGHT, width, ROW_HEIGHT);
    add_markup_text(out, name);
    buffer_add_text(out, " (");
    add_weight(graph, box->weight);
    buffer_add_format(out, ", %.2f%%", width);
    if (node->calls && graph->profile->time_ns)
        buffer_add_format(out, ", %" PRIu64 " call%s", node->calls, node->calls > 1 ? "s" : "");
    buffer_add_format(out,
                      ")</title><rect width=\"100%%\" height=\"100%%\" fill=\"rgb(%d,%d,%d)\"/>"
                      "<text x=\"4\" y=\"13\">",
                      230 + (int)(hash % 26), 120 + (int)((hash >> 8) % 110),
                      50 + (int)((hash >> 16) % 50));
    add_markup_text(out, name);
    buffer_add_text(out, "</text></svg>\n");
}

/* Parents before children, and siblings by name. */
static int compare_boxes(const void *left, const void *right)
{
    const struct profile_node *a = (*(struct box *const *)left)->node;
    const struct profile_node *b = (*(struct box *const *)right)->node;
    if (a->depth != b->depth)
        return a->depth < b->depth ? -1 : 1;
    return a->name ? strcmp(a->name->text, b->name->text) : 0;
}

static void weigh(struct graph *graph)
{
    const struct profile *profile = graph->profile;
    for (size_t left = profile->nodes.count; left; left--) {
        struct box *box = &graph->boxes[left - 1];
        box->node = profile->nodes.items[left - 1];
        box->weight += profile_weight(profile, box->node);
        if (box->node->parent)
            graph->boxes[box->node->parent->index].weight += box->weight;
    }
}

static void add_opening(const struct graph *graph)
{
    unsigned height = TOP_MARGIN + (graph->depth + 1) * ROW_HEIGHT + BOTTOM_MARGIN;
    buffer_add_format(
        graph->out,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n%s"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s"
        "<text id=\"details\" x=\"1%%\" y=\"%u\">Click a frame to zoom in, and Escape or the lowest"
        " frame to zoom out.</text>\n"
        "<text id=\"matched\" x=\"73%%\" y=\"26\" text-anchor=\"end\"></text>\n"
        "<text id=\"heading\" x=\"1%%\" y=\"27\">Traced calls: ",
        height, style, search_box, height - 12);
    add_weight(graph, graph->boxes[0].weight);
    buffer_add_format(graph->out, "</text>\n<svg x=\"1%%\" y=\"%d\" width=\"98%%\">\n", TOP_MARGIN);
}

void flamegraph_write(const struct profile *profile, const struct display *display)
{
    struct graph graph = {profile, alloc_zeroed(profile->nodes.count, sizeof *graph.boxes), 0,
                          &display->output->buffer};
    struct box **drawn = alloc_zeroed(profile->nodes.count, sizeof *drawn);
    size_t count = 0;
    weigh(&graph);
    for (struct box *box = graph.boxes; box < graph.boxes + profile->nodes.count; box++) {
        if (is_drawn(&graph, box)) {
            drawn[count++] = box;
            graph.depth = MAX(graph.depth, box->node->depth);
        }
    }
    qsort(drawn, count, sizeof *drawn, compare_boxes);

    add_opening(&graph);
    for (size_t i = 0; i < count; i++) {
        struct box *box = drawn[i];
        if (box->node->parent) {
            struct box *parent = &graph.boxes[box->node->parent->index];
            box->next_child = parent->next_child;
            parent->next_child += box->weight;
        }
        add_frame(&graph, box, box->next_child);
        display_commit(display);
    }
    buffer_add_format(graph.out, "</svg>\n%s</svg>\n", script);
    free(drawn);
    free(graph.boxes);
}
