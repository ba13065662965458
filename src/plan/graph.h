/* Turns types into the nodes of one program. */
#pragma once

#include "base/map.h"
#include "plan/plan.h"
#include "plan/sources.h"

typedef VECTOR(struct capture_node) node_list;

struct graph {
    struct sources *sources;
    struct plan_limits limits;
    enum capture_phase phase;

    node_list nodes;
    struct map structs; /* from a row of fields to its node's index, plus 1 */
    uint32_t depth;
    const struct type *enclosing; /* the struct whose fields are being added */
    bool shares_nodes;            /* without which it has no cycle */
};

/* Both return the index of the new node. */
/* `name` is that of its parameter or field, or NULL. */
uint32_t graph_add_type(struct graph *graph, const struct type *type, const char *name);
uint32_t graph_add_blob(struct graph *graph, uint32_t size);

void graph_free(struct graph *graph);

/* How to read an integer, the integer that a pointer points to, or else a pointer's address. */
struct capture_integer graph_integer(const struct type *type, bool through_pointer);

/* bounds.c */

/* Marks the pointers that are part of a cycle. */
void graph_mark_recursion(struct graph *graph);

/* For each node, the most room that its value takes. The caller frees it. */
uint32_t *graph_bounds(const struct graph *graph, uint32_t recursion_limit);
