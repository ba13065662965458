/* Finds the cycles of a graph, and how much room its values can take. */
#include "plan/graph.h"

#include <string.h>

/* A node's children are always a row: returns their number, from node->target on. */
static uint32_t child_count(const struct capture_node *node)
{
    if (node->kind == NODE_STRUCT || node->kind == NODE_VARIANT)
        return node->limit;
    return node->kind == NODE_POINTER || node->kind == NODE_ARRAY ||
           ((node->kind == NODE_FIELD || node->kind == NODE_CASE) && !node->is_hidden);
}

/* Tarjan's search for strongly connected components. */
struct search {
    struct capture_node *nodes;
    uint32_t *order; /* 0 before a node's visit, UINT32_MAX once its component is known */
    VECTOR(uint32_t) open;
    uint32_t visited;
};

static uint32_t visit(struct search *search, uint32_t index)
{
    if (search->order[index])
        return search->order[index];
    uint32_t order = search->order[index] = ++search->visited, earliest = order;
    size_t first = search->open.count;
    VECTOR_PUSH(&search->open, index);

    const struct capture_node *node = &search->nodes[index];
    for (uint32_t i = 0; i < child_count(node); i++) {
        uint32_t reached = visit(search, node->target + i);
        earliest = MIN(earliest, reached);
    }
    if (earliest < order)
        return earliest;

    for (size_t i = first; i < search->open.count; i++) {
        struct capture_node *member = &search->nodes[search->open.items[i]];
        member->is_recursive = member->kind == NODE_POINTER && search->open.count - first > 1;
        search->order[search->open.items[i]] = UINT32_MAX;
    }
    search->open.count = first;
    return UINT32_MAX;
}

void graph_mark_recursion(struct graph *graph)
{
    if (!graph->shares_nodes)
        return;
    struct search search = {.nodes = graph->nodes.items,
                            .order = alloc_zeroed(graph->nodes.count, sizeof *search.order)};
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        visit(&search, i);
    free(search.order);
    VECTOR_FREE(&search.open);
}

/* `bounds` are for one level of recursion, 0 until known; `deeper` are for the next, if any. */
static uint64_t bound(const struct capture_node *nodes, uint32_t index, uint32_t *bounds,
                      const uint32_t *deeper)
{
    if (bounds[index])
        return bounds[index];
    const struct capture_node *node = &nodes[index];
    uint64_t children = 0;
    for (uint32_t i = 0; !node->is_recursive && i < child_count(node); i++) {
        uint64_t child = bound(nodes, node->target + i, bounds, deeper);
        children = node->kind == NODE_VARIANT ? MAX(children, child) : children + child;
    }
    if (node->is_recursive && deeper)
        children = deeper[node->target];

    uint64_t size = MAX(children, PAYLOAD_HEAD_MAX);
    if (node->kind == NODE_BYTES || node->kind == NODE_SOCKADDR)
        size = PAYLOAD_HEAD_MAX + ((uint64_t)node->limit + node->until_zero) * node->size;
    else if (node->kind == NODE_STRUCT)
        size = PAYLOAD_HEAD_MAX + CAPTURE_FRAME_SIZE + children;
    else if (node->kind == NODE_VARIANT)
        size += PAYLOAD_HEAD_MAX;
    else if (node->kind == NODE_ARRAY)
        size = PAYLOAD_HEAD_MAX + CAPTURE_FRAME_SIZE + children * node->limit;
    size += node->has_name ? CAPTURE_NAME_ROOM : 0;
    return bounds[index] = MIN(size, PAYLOAD_MAX_SIZE);
}

uint32_t *graph_bounds(const struct graph *graph, uint32_t recursion_limit)
{
    uint32_t *deeper = NULL;
    size_t count = graph->nodes.count;
    for (uint32_t level = 0; level <= (graph->shares_nodes ? recursion_limit : 0); level++) {
        uint32_t *bounds = alloc_zeroed(count + 1, sizeof *bounds);
        for (uint32_t i = 0; i < count; i++)
            bound(graph->nodes.items, i, bounds, deeper);
        bool is_settled = deeper && !memcmp(bounds, deeper, count * sizeof *bounds);
        free(deeper);
        deeper = bounds;
        if (is_settled)
            break;
    }
    return deeper;
}
