/* One JSON object for each call and event. */
#pragma once

#include "sink/display.h"

struct sink *json_sink_new(const struct display *display);

/* What the timeline format shares. */

/* "call", "syscall" or "probe" */
const char *json_type_of(const struct decoded_probe *probe);

/* The members "args", "result", "errno" and so on; no comma comes before the first. */
void json_add_details(struct buffer *out, const struct call *call, const struct display *display,
                      struct arena *arena);

/* The "type" of an event, or NULL if it is not shown. */
const char *json_type_of_event(const struct event *event, const struct display *display);

/* The members that are particular to an event, each after a comma. */
void json_add_event_details(struct buffer *out, const struct event *event);

/* The member "variables", if the call has any. */
void json_add_variables(struct buffer *out, const struct call *call,
                        const struct render_limits *limits, struct arena *arena);

/* The members "stack" and "app_stack", each if the call has such frames. */
void json_add_stacks(struct buffer *out, const struct call *call, const struct display *display);

void json_add_app_frame(struct buffer *out, const char *language,
                        const struct source_position *position);
