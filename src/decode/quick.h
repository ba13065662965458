/* A short cut from a payload to text, for values that are plain integers, addresses or strings.
 * It writes just what values_at_entry() and render_value() would, in half the time. */
#pragma once

#include "decode/call.h"
#include "decode/render.h"

enum quick_style { QUICK_ADDRESS, QUICK_STRING, QUICK_SIGNED, QUICK_UNSIGNED, QUICK_GUESS };

struct quick_plan {
    bool applies;
    uint8_t count;
    struct quick_item {
        uint8_t style, spare_bits;
        bool is_path;
    } items[PROTOTYPE_MAX_PARAMETERS];
};

/* The plan for the result applies only if no argument is postponed. */
void quick_plans_make(const struct prototype *prototype, struct quick_plan *arguments,
                      struct quick_plan *result);

/* Joins the values by commas. Returns false, with nothing added, if the long way is needed. */
bool quick_render(const struct quick_plan *plan, const struct captured *captured,
                  const struct render_limits *limits, struct buffer *out);
